//! Whatever fails at whichever step, the provider ends with one transfer or refund, or with none and a person is told.

use std::time::Duration;

use futures_util::future::{join_all, select_all};
use paidonce_sandbox::providers::{Fault, Moment, Times};
use paidonce_sandbox::proxy::Moment::{AfterCommit, BeforeCommit};
use paidonce_sandbox::proxy::{Link, Strike};
use paidonce_sandbox::stage::{Node, Plan, Role};
use tokio::sync::Mutex;

use super::*;

/// An interrupted call is taken over once this and `republish_after` have passed.
const TIMEOUT: Duration = Duration::from_secs(4);

fn short_leases() -> Plan {
    two_workers().set("timing.provider_timeout", format!("{}s", TIMEOUT.as_secs()))
}

#[tokio::test]
async fn a_send_that_goes_wrong_is_never_doubled() {
    let faults = [
        Fault::Slow(TIMEOUT * 2),
        Fault::LoseAnswer,
        Fault::ErrorAfterActing,
        Fault::RateLimit { retry_after_seconds: 1 },
        Fault::Cut,
        Fault::ServerError,
        Fault::Garbage,
    ];
    play(short_leases(), Kind::scenarios(&faults, the_first_send_meets)).await;
}

async fn the_first_send_meets(request: Request<'_>, fault: Fault) {
    request.case.account.inject(request.send, fault, Times::ONCE);

    join_all([&request; 3].map(Request::ask)).await;

    match fault {
        Fault::Cut | Fault::ServerError | Fault::Garbage => request.ends_once_or_with_a_person().await,
        _ => request.ends_once().await,
    }
    assert_eq!(request.case.account.faults_struck(), 1);
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Death {
    BeforeTheSend,
    WhileTheRequestIsLost,
    /// The request reaches the provider only after another worker has taken over.
    WhileTheRequestIsDelayed,
    AfterTheProviderActed,
    /// The answer arrives, but the database is out of reach.
    BeforeTheAnswerIsStored,
}

#[tokio::test]
async fn a_worker_killed_at_any_step_never_doubles_a_send() {
    let deaths = [
        Death::BeforeTheSend,
        Death::WhileTheRequestIsLost,
        Death::WhileTheRequestIsDelayed,
        Death::AfterTheProviderActed,
        Death::BeforeTheAnswerIsStored,
    ];
    play_rounds(two_workers().proxied(), deaths.map(|death| Kind::scenarios(&[death], the_workers_die))).await;
}

async fn the_workers_die(request: Request<'_>, death: Death) {
    let case = request.case;
    let mut hold = match death {
        Death::BeforeTheSend => case.account.hold(request.lookup, Moment::BeforeActing),
        Death::WhileTheRequestIsLost | Death::WhileTheRequestIsDelayed => {
            case.account.hold(request.send, Moment::BeforeActing)
        }
        Death::AfterTheProviderActed | Death::BeforeTheAnswerIsStored => {
            case.account.hold(request.send, Moment::AfterActing)
        }
    };
    request.ask().await;
    hold.reached().await;
    let mut hold = Some(hold);

    case.together(async |scene| set_database_links(scene, Link::BlackHole)).await;
    if let Some(hold) = hold.take_if(|_| death == Death::BeforeTheAnswerIsStored) {
        hold.release();
    }
    case.together(async |scene| {
        join_all(scene.nodes_of(Role::Worker).map(Node::kill)).await;
        set_database_links(scene, Link::Refusing);
        set_database_links(scene, Link::Healthy);
        let leases_lapse = sqlx::query("UPDATE calls SET due_at = now() WHERE lease IS NOT NULL");
        leases_lapse.execute(&scene.database).await.unwrap();
        scene.start_all().await.unwrap();
    })
    .await;

    match death {
        Death::BeforeTheSend | Death::AfterTheProviderActed | Death::BeforeTheAnswerIsStored => {
            request.ends_once().await
        }
        Death::WhileTheRequestIsLost => request.ends_once_or_with_a_person().await,
        Death::WhileTheRequestIsDelayed => {
            if request.is_safe_to_repeat() {
                request.reaches("accepted").await;
            } else {
                request.is_left_to_a_person().await;
            }
            hold.unwrap().release();
            request.ends_once().await;
        }
    }
}

fn set_database_links(scene: &Scene, link: Link) {
    scene.nodes_of(Role::Worker).for_each(|worker| worker.proxies().database.set(link));
}

/// Where a worker's connection to the database is cut: at the commit of its intent to send, or of the answer.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Cut {
    BeforeTheIntent,
    AfterTheIntent,
    BeforeTheAnswer,
    AfterTheAnswer,
}

#[tokio::test]
async fn a_database_connection_cut_at_either_commit_never_doubles_a_send() {
    // In rounds, or one case's second try could meet a cut of another kind.
    let cuts = [Cut::BeforeTheIntent, Cut::AfterTheIntent, Cut::BeforeTheAnswer, Cut::AfterTheAnswer];
    play_rounds(short_leases().proxied(), cuts.map(|cut| Kind::scenarios(&[cut], the_connection_is_cut))).await;
}

async fn the_connection_is_cut(request: Request<'_>, cut: Cut) {
    // A trap cannot tell one case's commit from another's, so they take turns.
    static TURN: Mutex<()> = Mutex::const_new(());
    let turn = TURN.lock().await;
    let moment = match cut {
        Cut::BeforeTheIntent => BeforeCommit("Sending it.".into()),
        Cut::AfterTheIntent => AfterCommit("Sending it.".into()),
        Cut::BeforeTheAnswer => BeforeCommit("accepted".into()),
        Cut::AfterTheAnswer => AfterCommit("accepted".into()),
    };
    let arm = |worker: &Node| Box::pin(worker.proxies().database.arm(moment.clone(), Strike::Cut).sprung());
    let traps: Vec<_> = request.case.scene.nodes_of(Role::Worker).map(arm).collect();

    request.ask().await;
    select_all(traps).await.0.unwrap();
    if matches!(cut, Cut::BeforeTheAnswer | Cut::AfterTheAnswer) {
        request.reaches("accepted").await;
    }
    drop(turn);

    // With the intent on record, the next worker cannot know that nothing followed it.
    if cut == Cut::AfterTheIntent {
        request.ends_once_or_with_a_person().await
    } else {
        request.ends_once().await
    }
    assert!(request.case.account.calls(request.send) <= 1);
}

#[tokio::test]
async fn a_refusal_proves_failure_only_for_the_first_send() {
    let mut scenarios = Kind::scenarios(&[()], the_first_send_is_refused);
    scenarios.push(Scenario::new(|can| can.payouts, a_repeat_is_refused_because_the_first_took_the_funds));
    play(two_workers(), scenarios).await;
}

async fn the_first_send_is_refused(request: Request<'_>, (): ()) {
    request.case.account.inject(request.send, Fault::NoFunds, Times::ONCE);
    request.ask().await;
    request.reaches("failed").await;

    request.ask().await;

    request.case.expect(request.books.clone()).await;
    assert_eq!((request.made(), request.case.account.calls(request.send)), (Vec::new(), 1));
}

async fn a_repeat_is_refused_because_the_first_took_the_funds(case: Case<'_>) {
    let request = Kind::Payout.prepare(case).await;
    // Stands for a provider that is slow to show a transfer: the first send leaves no trace for now.
    case.account.inject(request.send, Fault::Cut, Times::ONCE);
    case.account.inject(request.send, Fault::NoFunds, Times::Always);
    request.ask().await;

    case.is_asked(request.send, 3).await;
    case.expect(Books::empty().with_exception("unresolved")).await;
    request.reaches("unknown").await;

    case.account.clear_faults();
    request.ends_once().await;
}

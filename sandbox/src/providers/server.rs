//! Takes an API request through its faults, its hold and the provider's dialect.

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::{Html, IntoResponse, Response};
use bytes::Bytes;

use super::dialects::Trouble;
use super::wire::{Fields, Request};
use super::{Account, Call, Fault, Moment, control, pay_page};

pub fn router(account: Account) -> Router {
    Router::new().merge(pay_page::router()).nest("/sandbox", control::router()).fallback(api).with_state(account)
}

async fn api(State(account): State<Account>, method: Method, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let query = Fields::parse(uri.query().unwrap_or_default().as_bytes());
    let request = Request { method, path: uri.path().to_owned(), query, headers, body };
    // In a task of its own, because a provider carries on when its caller hangs up.
    tokio::spawn(serve(account, request)).await.ok().flatten().unwrap_or_else(closed_connection)
}

/// `None` closes the connection.
async fn serve(account: Account, request: Request) -> Option<Response> {
    let dialect = account.inner.dialect;
    let route = dialect.route(&request);
    let call = route.map_or(Call::Unknown, |(call, _)| call);
    let (fault, mut gate) = {
        let mut state = account.state();
        *state.desk.book.calls.entry(call).or_default() += 1;
        (state.faults.for_call(call), state.faults.gate_for(call))
    };
    let trouble = |trouble| Some(dialect.trouble(trouble).into_response());

    if let Some(gate) = gate.take_if(|gate| gate.moment == Moment::BeforeActing) {
        gate.pass().await.then_some(())?;
    }
    match fault {
        Some(Fault::RateLimit { retry_after_seconds }) => {
            let retry_after = [("retry-after", retry_after_seconds.to_string())];
            return Some((retry_after, dialect.trouble(Trouble::RateLimited)).into_response());
        }
        Some(Fault::ServerError) => return trouble(Trouble::Internal),
        Some(Fault::NoFunds) => return trouble(Trouble::NoFunds(call)),
        Some(Fault::Garbage) => return Some(Html("<html><h1>Back soon</h1>").into_response()),
        Some(Fault::Cut) => return None,
        Some(Fault::Lag | Fault::Slow(_) | Fault::LoseAnswer | Fault::ErrorAfterActing) | None => {}
    }

    let (reply, _) = account.change(|desk| {
        let (_, handler) = route.ok_or_else(|| dialect.trouble(Trouble::NoSuchPath))?;
        dialect.authenticate(desk, &request, call)?;
        desk.book.hides_transfers = (call, fault) == (Call::TransferLookup, Some(Fault::Lag));
        let answer = dialect.carry_out(desk, &request, handler, fault == Some(Fault::ErrorAfterActing));
        desk.book.hides_transfers = false;
        answer
    });

    if let Some(gate) = gate {
        gate.pass().await.then_some(())?;
    }
    if let Some(Fault::Slow(wait)) = fault {
        tokio::time::sleep(wait).await;
    }
    (fault != Some(Fault::LoseAnswer)).then(|| reply.into_response())
}

/// A body that fails makes the server drop the connection with the answer unsent.
fn closed_connection() -> Response {
    let failure = std::io::Error::other("the simulated provider closed the connection");
    Body::from_stream(futures_util::stream::iter([Err::<Bytes, _>(failure)])).into_response()
}

//! Gathers every record that is linked to a name, from one snapshot and by index alone.

use paidonce_shared::{
    config::Scope,
    db::column,
    money::Money,
    records::{Subject, SubjectKind, deliveries::DeliveryState, orders::OrderState},
    sql,
};
use paidonce_worker::{
    observation::{PaymentName, Question},
    rules::{Asked, AttemptState, Payment, Payout, Return, SettlementLine},
};
use sqlx::{FromRow, PgConnection};
use time::{Date, OffsetDateTime};

use crate::{
    app::App,
    auth::Caller,
    triage::{dead_letters::Letter, exceptions::Exception},
};

/// Of each kind of record that shares one name, such as a customer's orders.
const MOST_OF_A_KIND: i64 = 20;
/// The newest lines of history. A payout that stays unclear for months is asked about without end.
pub const MOST_LINES: usize = 500;

#[derive(Default)]
pub struct Dossier {
    pub orders: Vec<Order>,
    pub attempts: Vec<Attempt>,
    /// Each with its refunds and disputes.
    pub payments: Vec<Dated<Payment>>,
    /// Those too, and the ones whose payment has not come.
    pub returns: Vec<Dated<Return>>,
    pub payouts: Vec<Dated<Payout>>,
    pub deliveries: Vec<Delivery>,
    pub settlement_lines: Vec<Dated<SettledLine>>,
    pub exceptions: Vec<Exception>,
    pub dead_letters: Vec<Letter>,
    /// Newest first.
    pub history: Vec<Line>,
    pub callbacks: Vec<Callback>,
    pub entries: Vec<Entry>,
    /// What will next be asked or sent, and when.
    pub calls: Vec<(Subject, OffsetDateTime)>,
}

#[derive(FromRow)]
pub struct Dated<Record> {
    pub created_at: OffsetDateTime,
    #[sqlx(flatten)]
    pub record: Record,
}

#[derive(FromRow)]
pub struct Order {
    pub id: i64,
    pub name: String,
    pub created_at: OffsetDateTime,
    #[sqlx(flatten)]
    pub price: Money,
    pub state: OrderState,
    pub customer_email: Option<String>,
    pub entitlements: Vec<String>,
    /// When `fulfilment` claimed its items.
    pub claimed_at: Option<OffsetDateTime>,
}

#[derive(FromRow)]
pub struct Attempt {
    pub id: i64,
    pub order_id: i64,
    pub created_at: OffsetDateTime,
    pub reference: String,
    pub account: String,
    pub state: AttemptState,
}

#[derive(FromRow)]
pub struct Delivery {
    pub id: i64,
    pub order_id: Option<i64>,
    pub item: Option<String>,
    pub destination: String,
    pub key: String,
    pub state: DeliveryState,
    pub created_at: OffsetDateTime,
    pub last_tried_at: Option<OffsetDateTime>,
    pub last_answer: Option<String>,
    pub has_body: bool,
}

#[derive(FromRow)]
pub struct SettledLine {
    pub settled_on: Date,
    #[sqlx(flatten)]
    pub line: SettlementLine,
}

#[derive(FromRow)]
pub struct Line {
    pub at: OffsetDateTime,
    pub subject: Subject,
    pub what: String,
    pub detail: String,
    pub event_id: Option<i64>,
    pub actor: Option<String>,
}

#[derive(FromRow)]
pub struct Callback {
    pub id: i64,
    pub account: String,
    pub received_at: OffsetDateTime,
    pub repeats: i64,
    pub last_repeated_at: Option<OffsetDateTime>,
}

#[derive(FromRow)]
pub struct Entry {
    pub booked_at: OffsetDateTime,
    pub subject: Subject,
    pub purpose: String,
    pub debit: String,
    pub credit: String,
    #[sqlx(flatten)]
    pub money: Money,
}

/// The ids of the records that go by the name itself.
#[derive(FromRow)]
struct Named {
    orders: Vec<i64>,
    payments: Vec<i64>,
    returns: Vec<i64>,
    deliveries: Vec<i64>,
    payouts: Vec<i64>,
}

impl Order {
    pub fn subject(&self) -> Subject {
        Subject::new(SubjectKind::Order, self.id)
    }
}

impl Attempt {
    pub fn subject(&self) -> Subject {
        Subject::new(SubjectKind::Attempt, self.id)
    }
}

impl Delivery {
    pub fn subject(&self) -> Subject {
        Subject::new(SubjectKind::Delivery, self.id)
    }

    /// `item box`
    pub fn what(&self) -> String {
        self.item.as_ref().map_or_else(|| "a notification".into(), |item| format!("item {item}"))
    }
}

impl Dossier {
    pub async fn gather(app: &App, caller: &Caller, query: &str) -> anyhow::Result<Self> {
        let (mut snapshot, mut dossier) = (app.db().begin_reading().await?, Self::default());
        dossier.read_records(&mut snapshot, caller, query).await?;
        let mut providers: Vec<String> = (app.books.accounts.iter())
            .filter(|connected| connected.account.merchant == caller.merchant)
            .map(|connected| connected.account.provider_name().into())
            .collect();
        providers.sort();
        providers.dedup();
        dossier.read_what_befell_them(&mut snapshot, &caller.merchant, &providers, query).await?;
        Ok(dossier)
    }

    async fn read_records(&mut self, tx: &mut PgConnection, caller: &Caller, query: &str) -> sqlx::Result<()> {
        let named = sqlx::query_as(sql!("explain/named")).bind(&caller.merchant).bind(query);
        let named: Named = named.bind(caller.has(Scope::Triage)).bind(MOST_OF_A_KIND).fetch_one(&mut *tx).await?;
        self.orders = sqlx::query_as(sql!("explain/orders")).bind(&named.orders).fetch_all(&mut *tx).await?;
        self.attempts = sqlx::query_as(sql!("explain/attempts")).bind(&named.orders).fetch_all(&mut *tx).await?;
        self.payments = sqlx::query_as(sql!("explain/payments"))
            .bind(&caller.merchant)
            .bind(&named.payments)
            .bind(&named.orders)
            .bind(column(&self.attempts, |attempt| &attempt.reference))
            .bind(MOST_OF_A_KIND)
            .fetch_all(&mut *tx)
            .await?;
        let returns = sqlx::query_as(sql!("explain/returns")).bind(&named.returns);
        self.returns = returns.bind(column(&self.payments, |payment| payment.record.id)).fetch_all(&mut *tx).await?;
        for Dated { record: payment, .. } in &mut self.payments {
            let returns = self.returns.iter().map(|back| &back.record);
            payment.returns = returns.filter(|back| back.payment_id == Some(payment.id)).cloned().collect();
        }
        self.payouts = sqlx::query_as(sql!("explain/payouts")).bind(&named.payouts).fetch_all(&mut *tx).await?;
        self.settlement_lines = sqlx::query_as(sql!("explain/settlement_lines"))
            .bind(&caller.merchant)
            .bind(column(&self.payments, |payment| payment.record.id))
            .bind(self.provider_names(query))
            .bind(MOST_OF_A_KIND)
            .fetch_all(&mut *tx)
            .await?;
        let deliveries = sqlx::query_as(sql!("explain/deliveries")).bind(&named.deliveries).bind(&named.orders);
        self.deliveries = deliveries.fetch_all(tx).await?;
        Ok(())
    }

    async fn read_what_befell_them(
        &mut self,
        tx: &mut PgConnection,
        merchant: &str,
        providers: &[String],
        query: &str,
    ) -> sqlx::Result<()> {
        let (provider_names, mut subjects) = (self.provider_names(query), self.subjects());
        let ids: Vec<i64> = subjects.iter().filter_map(|subject| subject.id().ok()).collect();
        let letters = sqlx::query_as(sql!("explain/dead_letters")).bind(merchant).bind(&subjects).bind(&provider_names);
        self.dead_letters = letters.bind(ids).bind(MOST_OF_A_KIND).fetch_all(&mut *tx).await?;
        self.entries = sqlx::query_as(sql!("explain/entries")).bind(&subjects).fetch_all(&mut *tx).await?;

        let mut names = provider_names.clone();
        names.extend(self.orders.iter().map(|order| order.name.clone()));
        names.extend(self.payouts.iter().map(|payout| payout.record.key.clone()));
        names.extend(self.returns.iter().flat_map(|back| back.record.key.clone().or(back.record.provider_id.clone())));
        let exceptions = sqlx::query_as(sql!("explain/exceptions")).bind(merchant).bind(&subjects).bind(&names);
        self.exceptions = exceptions.bind(MOST_LINES as i64).fetch_all(&mut *tx).await?;

        subjects.extend(questions(providers, &provider_names));
        subjects.extend(self.dead_letters.iter().map(|letter| letter.subject.clone()));
        // A report in the wrong mode left no record but its exception, whose subject leads to its callback.
        subjects.extend(self.exceptions.iter().map(|exception| exception.subject.clone()));
        self.calls = sqlx::query_as(sql!("explain/calls")).bind(merchant).bind(&subjects).fetch_all(&mut *tx).await?;
        let history = sqlx::query_as(sql!("explain/history")).bind(merchant).bind(&subjects).bind(MOST_LINES as i64);
        self.history = history.fetch_all(&mut *tx).await?;

        let events = self.payments.iter().filter_map(|payment| payment.record.event_id);
        let dead = self.dead_letters.iter().filter(|letter| letter.subject.kind() == Some(SubjectKind::Event));
        let events: Vec<i64> = (events.chain(self.history.iter().filter_map(|line| line.event_id)))
            .chain(dead.filter_map(|letter| letter.subject.id().ok()))
            .collect();
        self.callbacks = sqlx::query_as(sql!("explain/callbacks")).bind(events).fetch_all(tx).await?;
        Ok(())
    }

    fn subjects(&self) -> Vec<Subject> {
        (self.orders.iter().map(Order::subject))
            .chain(self.attempts.iter().map(Attempt::subject))
            .chain(self.payments.iter().map(|payment| payment.record.subject()))
            .chain(self.returns.iter().map(|back| back.record.subject()))
            .chain(self.payouts.iter().map(|payout| payout.record.subject()))
            .chain(self.deliveries.iter().map(Delivery::subject))
            .chain(self.settlement_lines.iter().map(|settled| settled.record.line.subject()))
            .collect()
    }

    /// Every name by which a provider could have spoken of these records.
    fn provider_names(&self, query: &str) -> Vec<String> {
        let mut names = vec![query.to_owned()];
        names.extend(self.attempts.iter().map(|attempt| attempt.reference.clone()));
        names.extend(self.payouts.iter().map(|payout| payout.record.reference.clone()));
        for Dated { record: payment, .. } in &self.payments {
            names.extend(
                [Some(&payment.provider_id), payment.reference.as_ref(), payment.alias.as_ref()]
                    .into_iter()
                    .flatten()
                    .cloned(),
            );
        }
        names.sort();
        names.dedup();
        names
    }

    /// The name by which the merchant knows a subject.
    pub fn name_of(&self, subject: &Subject) -> Option<&str> {
        let id = subject.id().ok()?;
        let order = |id| self.orders.iter().find(|order| order.id == id).map(|order| order.name.as_str());
        match subject.kind()? {
            SubjectKind::Order => order(id),
            SubjectKind::Attempt => order(self.attempts.iter().find(|attempt| attempt.id == id)?.order_id),
            SubjectKind::Delivery => order(self.deliveries.iter().find(|delivery| delivery.id == id)?.order_id?),
            SubjectKind::Payment => {
                let payment = &self.payments.iter().find(|payment| payment.record.id == id)?.record;
                payment.order_id.and_then(order).or(payment.reference.as_deref()).or(Some(&payment.provider_id))
            }
            SubjectKind::Return => self.returns.iter().find(|back| back.record.id == id)?.record.key.as_deref(),
            SubjectKind::Payout => Some(&self.payouts.iter().find(|payout| payout.record.id == id)?.record.key),
            _ => None,
        }
    }
}

/// The subjects under which a callback that only hinted at one of these names would have been noted.
fn questions(providers: &[String], names: &[String]) -> Vec<Subject> {
    let mut subjects = Vec::new();
    for name in names {
        let payments = [PaymentName::Id, PaymentName::Reference, PaymentName::Alias].map(|kind| kind(name.clone()));
        let about_payments =
            payments.into_iter().flat_map(|name| [Question::Payment(name.clone()), Question::Returns(name)]);
        for question in about_payments.chain([Question::Transfer(name.clone())]) {
            let asked =
                |provider: &String| Asked { provider: provider.clone(), question: question.clone(), by_sweep: false };
            subjects.extend(providers.iter().map(|provider| asked(provider).subject()));
        }
    }
    subjects
}

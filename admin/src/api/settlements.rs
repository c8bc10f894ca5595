//! Takes settlement reports, and lists the settlements that we know of.
//!
//! An upload goes to a temporary file and is read whole before anything is booked. The booking then runs by itself,
//! so a caller who hangs up leaves no half-done import.

use std::{convert::Infallible, fs::File, sync::Arc, time::Duration};

use axum::{
    Json,
    body::{Body, Bytes},
    response::{IntoResponse, Response},
};
use futures_util::{Stream, StreamExt, stream};
use http::{HeaderMap, StatusCode, header};
use paidonce_shared::{config::Scope, db::transact, money::Currency, sql};
use paidonce_worker::settlement::{
    Summary,
    file::{self, BadFile, Hints, MAX_FILE_BYTES},
};
use serde::{Deserialize, Serialize};
use tokio::{
    io::AsyncWriteExt,
    sync::{Semaphore, watch},
    task::JoinHandle,
    time::timeout,
};
use utoipa::{IntoParams, ToSchema};

use super::input::Query;
use crate::{
    app::{App, State},
    auth::Caller,
    paging::{List, Paging},
    problem::Problem,
};

pub const WITH_PROGRESS: &str = "application/x-ndjson";
/// An upload that sends nothing for this long is given up.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
/// Each holds its report in memory and two connections. Others wait their turn.
static IMPORTS_AT_ONCE: Semaphore = Semaphore::const_new(2);

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Target {
    /// The account whose provider made the report.
    pub account: String,
    /// Gives the result without booking anything.
    #[serde(default)]
    #[param(required = false)]
    pub dry_run: bool,
}

/// One line of an answer with progress. The last is a summary or an error.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Update {
    Progress { done: usize, lines: usize },
    Summary(Box<Summary>),
    Error(String),
}

/// Import a settlement report
///
/// The body is the file itself, CSV or xlsx. Importing it again books nothing twice.
/// With `Accept: application/x-ndjson` the answer is lines of `progress`, then a `summary` or an `error`.
#[utoipa::path(
    post, path = "/v1/settlements/import", tag = "Books", params(Target, Hints),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 200, body = Summary)),
)]
pub async fn import_settlement(
    app: State,
    caller: Caller,
    Query(target): Query<Target>,
    Query(hints): Query<Hints>,
    uri: http::Uri,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    caller.needs(Scope::Triage)?;
    check_parameters(uri.query().unwrap_or_default())?;
    app.account(&caller, &target.account)?;
    check_length(&headers)?;
    let import = Import::start(&app, &caller, target, hints, spool(body.into_data_stream()).await?).await?;
    if headers.get(header::ACCEPT).is_some_and(|accept| accept == WITH_PROGRESS) {
        return Ok(([(header::CONTENT_TYPE, WITH_PROGRESS)], Body::from_stream(import.updates())).into_response());
    }
    Ok(Json(import.summary().await?).into_response())
}

/// A misspelt `dry_run` must not book the file.
fn check_parameters(query: &str) -> Result<(), Problem> {
    let known = [Target::into_params(|| None), Hints::into_params(|| None)].concat();
    let mut given = url::form_urlencoded::parse(query.as_bytes()).map(|(name, _)| name);
    let unknown = given.find(|name| known.iter().all(|parameter| parameter.name != *name));
    unknown.map_or(Ok(()), |name| Err(Problem::invalid(name, "is not a parameter of this call")))
}

fn too_large() -> Problem {
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, BadFile::too_large())
}

/// Refuses an upload that says that it is too large, before any of it is read.
pub fn check_length(headers: &HeaderMap) -> Result<(), Problem> {
    let length = headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
    length.is_none_or(|length| length <= MAX_FILE_BYTES).ok_or_else(too_large)
}

/// The file has no name, and is gone when it is closed.
pub async fn spool<E>(chunks: impl Stream<Item = Result<Bytes, E>>) -> anyhow::Result<File> {
    let incomplete = || Problem::new(StatusCode::REQUEST_TIMEOUT, "the file did not arrive whole; nothing was booked");
    let (mut file, mut length) = (tokio::fs::File::from_std(tempfile::tempfile()?), 0);
    let mut chunks = std::pin::pin!(chunks);
    loop {
        let chunk = match timeout(LONGEST_SILENCE, chunks.next()).await.map_err(|_| incomplete())? {
            Some(chunk) => chunk.map_err(|_| incomplete())?,
            None => break,
        };
        length += chunk.len() as u64;
        (length <= MAX_FILE_BYTES).ok_or_else(too_large)?;
        file.write_all(&chunk).await?;
    }
    file.flush().await?;
    Ok(file.into_std().await)
}

/// A report that has been read, and is being booked.
pub struct Import {
    /// Lines done, and lines in all.
    progress: watch::Receiver<(usize, usize)>,
    booking: JoinHandle<anyhow::Result<Summary>>,
}

impl Import {
    pub async fn start(
        app: &Arc<App>,
        caller: &Caller,
        target: Target,
        hints: Hints,
        file: File,
    ) -> Result<Self, Problem> {
        caller.needs(Scope::Triage)?;
        let (account, zone) =
            (app.account(caller, &target.account)?.account.clone(), app.merchant(caller).time_zone.clone());
        let turn = IMPORTS_AT_ONCE.acquire().await.map_err(anyhow::Error::from)?;
        let settings = account.settings.settlement.clone();
        let reading = tokio::task::spawn_blocking(move || (file::read(file, &settings, &zone, hints), turn));
        let (report, turn) = reading.await.map_err(anyhow::Error::from)?;
        let report = report.map_err(|bad| {
            Problem::new(StatusCode::UNPROCESSABLE_ENTITY, format_args!("{bad}. Nothing was booked."))
        })?;
        let (tell, progress) = watch::channel((0, report.line_count()));
        let (app, actor) = (app.clone(), caller.name.clone());
        let booking = tokio::spawn(async move {
            let _turn = turn;
            let tell = |so_far: &Summary| _ = tell.send((so_far.lines_done(), so_far.lines));
            let booking = app.books.import_settlement(&account, &actor, &report, target.dry_run, tell);
            let stopping = || Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping");
            app.books.context.shutdown.run_until_cancelled(booking).await.ok_or_else(stopping)?
        });
        Ok(Self { progress, booking })
    }

    pub async fn summary(self) -> Result<Summary, Problem> {
        self.booking.await.map_err(anyhow::Error::from).flatten().map_err(|error| {
            let mut problem = Problem::from(error);
            problem.detail += ". The import stopped part of the way: import the file again to book the rest";
            problem
        })
    }

    fn updates(self) -> impl Stream<Item = Result<String, Infallible>> {
        stream::unfold(Some(self), |import| async {
            let mut import = import?;
            let (update, rest) = if import.progress.changed().await.is_ok() {
                let (done, lines) = *import.progress.borrow_and_update();
                (Update::Progress { done, lines }, Some(import))
            } else {
                let summary = import.summary().await;
                (
                    summary.map_or_else(
                        |problem| Update::Error(problem.detail),
                        |summary| Update::Summary(summary.into()),
                    ),
                    None,
                )
            };
            Some((Ok(format!("{}\n", serde_json::json!(update))), rest))
        })
    }
}

#[derive(Serialize, ToSchema, sqlx::FromRow)]
pub struct SettlementView {
    #[serde(skip)]
    id: i64,
    /// The provider's id for the batch.
    pub settlement_id: String,
    pub account: String,
    /// The day, as 2027-01-31.
    pub settled_at: String,
    pub currency: Currency,
    pub lines: i64,
    /// Of its lines.
    pub net: i64,
    /// What the provider's API says that it paid, if the batch came that way.
    pub stated_net: Option<i64>,
}

/// List settlements, in the order in which they reached us
#[utoipa::path(get, path = "/v1/settlements", tag = "Books", params(Paging), responses((status = 200, body = List<SettlementView>)))]
pub async fn list_settlements(
    app: State,
    caller: Caller,
    Query(paging): Query<Paging>,
) -> Result<Json<List<SettlementView>>, Problem> {
    list(&app, &caller, &paging).await.map(Json)
}

pub async fn list(app: &App, caller: &Caller, paging: &Paging) -> Result<List<SettlementView>, Problem> {
    caller.needs(Scope::Triage)?;
    let rows = paging.rows_to_read()?;
    let found = transact(|| async {
        let query = sqlx::query_as(sql!("list_settlements")).bind(&caller.merchant).bind(paging.after()).bind(rows);
        Ok(query.fetch_all(&mut *app.db().begin().await?).await?)
    });
    Ok(paging.page(found.await?, |batch: &SettlementView| batch.id))
}

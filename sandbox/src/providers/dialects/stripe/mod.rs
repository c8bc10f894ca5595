//! Stripe: form-encoded requests, idempotency keys, cursor paging, and several events for each fact.

mod objects;

use serde_json::{Value, json};

use self::objects::*;
use super::*;
use crate::providers::Refusal;
use crate::providers::book::{Listing, Period, Place, next_id, place};
use crate::providers::records::*;
use crate::providers::wire::{Fields, Page, hmac_sha256, millis, number_in, unscaled};

const API_VERSION: &str = "2026-07-29.dahlia";
const DEFAULT_PAGE_SIZE: usize = 10;
const LARGEST_PAGE: usize = 100;

pub struct Stripe;

impl Dialect for Stripe {
    fn supports(&self) -> Supports {
        Supports {
            api: true,
            signed_body: true,
            mode_in_events: true,
            failure_callbacks: true,
            other_currencies: true,
            refunds: true,
            idempotent_refunds: true,
            disputes: true,
            settlements: true,
            ..Supports::default()
        }
    }

    fn keys(&self, mode: Mode, signing: Signing) -> Keys {
        Keys::random(mode, signing)
    }

    fn settings(&self, keys: &Keys) -> Vec<(&'static str, Setting)> {
        keys.api_key_and_webhook_secret()
    }

    fn payment_id(&self, id: Id) -> String {
        format!("pi_{id}")
    }

    fn route(&self, request: &Request) -> Option<(Call, Handler)> {
        let segments = request.segments();
        Some(match (request.method.as_str(), segments.strip_prefix(&["v1"])?) {
            ("POST", ["checkout", "sessions"]) => (Call::Checkout, create_session),
            ("GET", ["checkout", "sessions"]) => (Call::List, list_sessions),
            ("GET", ["checkout", "sessions", _]) => (Call::Lookup, fetch_session),
            ("GET", ["payment_intents"]) => (Call::List, list_intents),
            ("GET", ["payment_intents", "search"]) => (Call::Lookup, search_intents),
            ("GET", ["payment_intents", _]) => (Call::Lookup, fetch_intent),
            ("POST", ["refunds"]) => (Call::Refund, create_refund),
            ("GET", ["refunds"]) => (Call::RefundLookup, list_refunds),
            ("GET", ["refunds", _]) => (Call::RefundLookup, fetch_refund),
            ("GET", ["disputes"]) => (Call::DisputeLookup, list_disputes),
            ("GET", ["payouts"]) => (Call::Settlements, list_payouts),
            ("GET", ["balance_transactions"]) => (Call::Settlements, list_payout_lines),
            ("GET", ["balance"]) => {
                (Call::Balance, |_, _| Ok(Reply::ok(json!({"object": "balance", "available": []}))))
            }
            _ => return None,
        })
    }

    /// An idempotency key replays the first reply, a 500 included.
    fn carry_out(&self, desk: &mut Desk, request: &Request, handler: Handler, then_fail: bool) -> Answer {
        let key = request.header("idempotency-key").filter(|_| request.method == "POST");
        let asked = (request.path.clone(), request.body.clone());
        if let Some((first, reply)) = key.and_then(|key| desk.replays.get(key)) {
            let message = "Keys for idempotent requests can only be used with the same parameters";
            return (*first == asked)
                .then(|| reply.clone())
                .ok_or_else(|| error(400, "idempotency_error", None, message));
        }
        let reply =
            handler(desk, request).map(|reply| if then_fail { self.trouble(Trouble::Internal) } else { reply })?;
        desk.replays.extend(key.map(|key| (key.to_owned(), (asked, reply.clone()))));
        Ok(reply)
    }

    fn trouble(&self, trouble: Trouble) -> Reply {
        match trouble {
            Trouble::WrongKey => error(401, "invalid_request_error", None, "Invalid API Key provided"),
            Trouble::NoSuchPath => error(404, "invalid_request_error", None, "Unrecognized request URL"),
            Trouble::RateLimited => error(429, "invalid_request_error", Some("rate_limit"), "Too many requests"),
            Trouble::Internal => error(500, "api_error", None, "An unknown error occurred"),
            Trouble::NoFunds(_) => invalid("balance_insufficient", "Your balance is too low"),
        }
    }

    fn announce(&self, desk: &Desk, change: Change) -> Vec<Value> {
        let event = |(kind, object): (&str, Value)| {
            json!({
                "id": format!("evt_{}", next_id()), "object": "event", "api_version": API_VERSION, "type": kind,
                "created": time::OffsetDateTime::now_utc().unix_timestamp(),
                "livemode": object["livemode"].as_bool().unwrap_or(desk.keys.mode == Mode::Live),
                "data": {"object": object},
            })
        };
        events(desk, change).into_iter().map(event).collect()
    }

    fn sign(&self, keys: &Keys, message: &Message) -> Vec<(&'static str, String)> {
        let signed = [message.timestamp.as_bytes(), b".", message.body];
        let signature = hex::encode(hmac_sha256(keys.webhook_secret.as_bytes(), &signed));
        vec![("stripe-signature", format!("t={},v1={signature}", message.timestamp))]
    }
}

fn events(desk: &Desk, change: Change) -> Vec<(&'static str, Value)> {
    let book = &desk.book;
    match change {
        Change::Payment(id) => {
            let payment = &book.payments[&id];
            let (intent, charge) = (intent(book, payment, &[]), charge(book, payment, &[]));
            match payment.status {
                PaymentStatus::Succeeded => {
                    let session = payment.checkout.as_ref().map(|_| session(desk, payment, &[]));
                    let events = [("payment_intent.succeeded", intent), ("charge.succeeded", charge)];
                    events.into_iter().chain(session.map(|session| ("checkout.session.completed", session))).collect()
                }
                PaymentStatus::Failed => vec![("payment_intent.payment_failed", intent), ("charge.failed", charge)],
                PaymentStatus::Unpaid | PaymentStatus::Reversed => Vec::new(),
            }
        }
        Change::Refund(id) => {
            let changed = &book.refunds[&id];
            let object = refund(book, changed);
            match changed.status {
                RefundStatus::Pending => vec![("refund.created", object)],
                RefundStatus::Completed => {
                    vec![
                        ("refund.updated", object),
                        ("charge.refunded", charge(book, &book.payments[&changed.payment], &[])),
                    ]
                }
                RefundStatus::Failed => vec![("refund.updated", object.clone()), ("refund.failed", object)],
            }
        }
        Change::Dispute(id) => {
            let kinds: &[_] = match book.disputes[&id].status {
                DisputeStatus::Open => &["charge.dispute.created", "charge.dispute.funds_withdrawn"],
                DisputeStatus::Won => &["charge.dispute.closed", "charge.dispute.funds_reinstated"],
                DisputeStatus::Lost => &["charge.dispute.closed"],
            };
            kinds.iter().map(|kind| (*kind, dispute(book, &book.disputes[&id]))).collect()
        }
        Change::Settlement(id) => vec![("payout.paid", payout(&book.settlements[&id]))],
        Change::Transfer(_) => Vec::new(),
    }
}

fn create_session(desk: &mut Desk, request: &Request) -> Answer {
    let form = Fields::parse(&request.body);
    let field = |name| form.get(name).ok_or_else(|| invalid("parameter_missing", &format!("Missing {name}")));
    field("mode")?;
    let currency = field("line_items[0][price_data][currency]")?.to_uppercase();
    field("line_items[0][price_data][product_data][name]")?;
    let price = amount_in(field("line_items[0][price_data][unit_amount]")?, &currency)?;
    let amount = price.saturating_mul(amount_in(field("line_items[0][quantity]")?, "")?);
    let reference = form.get("client_reference_id").or(form.get("metadata[reference]")).unwrap_or_default();
    let asked = Checkout { echoed: form.0.iter().cloned().collect(), ..checkout(amount, Some(field("success_url")?)) };
    let id = desk.book.start_checkout(reference, &currency, asked);
    Ok(Reply::ok(session(desk, &desk.book.payments[&id], &[])))
}

fn fetch_session(desk: &mut Desk, request: &Request) -> Answer {
    let payment = named(&desk.book.payments, "cs_", &request.last_segment()).filter(|found| found.checkout.is_some());
    Ok(Reply::ok(session(desk, payment.ok_or_else(missing)?, &expansions(request))))
}

fn list_sessions(desk: &mut Desk, request: &Request) -> Answer {
    let book = &desk.book;
    let mut places = book.listed(Listing::All, &created(request)).to_vec();
    places.retain(|(_, id)| book.payments[id].checkout.is_some() && concerns(request, *id));
    list_payments(book, request, &places, |payment, expand| session(desk, payment, expand))
}

fn fetch_intent(desk: &mut Desk, request: &Request) -> Answer {
    let payment = named(&desk.book.payments, "pi_", &request.last_segment()).filter(is_tried).ok_or_else(missing)?;
    Ok(Reply::ok(intent(&desk.book, payment, &expansions(request))))
}

fn list_intents(desk: &mut Desk, request: &Request) -> Answer {
    let book = &desk.book;
    list_payments(book, request, book.listed(Listing::Tried, &created(request)), |payment, expand| {
        intent(book, payment, expand)
    })
}

/// Understands one query, `metadata['reference']:'…'`, and has none of the real search's lag.
fn search_intents(desk: &mut Desk, request: &Request) -> Answer {
    let query = request.query.get("query").unwrap_or_default().replace('"', "'");
    let reference = query.strip_prefix("metadata['reference']:'").and_then(|rest| rest.strip_suffix('\''));
    let reference = reference.ok_or_else(|| invalid("parameter_invalid", "The sandbox searches by reference only"))?;
    let (book, expand) = (&desk.book, expansions(request));
    let intents = book.payments_for(reference).rev().filter(is_tried).map(|payment| intent(book, payment, &expand));
    let data: Vec<_> = intents.filter(|intent| intent["metadata"]["reference"] == reference).collect();
    Ok(Reply::ok(json!({"object": "search_result", "data": data, "has_more": false, "next_page": null})))
}

fn create_refund(desk: &mut Desk, request: &Request) -> Answer {
    let (form, book) = (Fields::parse(&request.body), &mut desk.book);
    let by = |name, prefix| named(&book.payments, prefix, form.get(name)?);
    let payment = by("payment_intent", "pi_").or(by("charge", "ch_")).ok_or_else(missing)?;
    let amount = form.get("amount").map_or(Ok(book.left_of(payment)), |text| amount_in(text, &payment.currency))?;
    let id =
        book.start_refund(payment.id, amount, form.get("metadata[reference]")).map_err(|refusal| match refusal {
            Refusal::MoreThanIsLeft { left: 0 } => {
                invalid("charge_already_refunded", "The charge has already been refunded")
            }
            other => invalid("amount_too_large", &format!("Cannot refund: {other}")),
        })?;
    book.refunds.entry(id).and_modify(|refund| refund.echoed = form.0.into_iter().collect());
    Ok(Reply::ok(refund(book, &book.refunds[&id])))
}

fn fetch_refund(desk: &mut Desk, request: &Request) -> Answer {
    Ok(Reply::ok(refund(&desk.book, named(&desk.book.refunds, "re_", &request.last_segment()).ok_or_else(missing)?)))
}

fn list_refunds(desk: &mut Desk, request: &Request) -> Answer {
    let book = &desk.book;
    let wanted = book.refunds.values().filter(|row| concerns(request, row.payment));
    list_records(request, wanted.map(|row| (millis(row.created_at), row.id)), |id| refund(book, &book.refunds[&id]))
}

fn list_disputes(desk: &mut Desk, request: &Request) -> Answer {
    let book = &desk.book;
    let wanted = book.disputes.values().filter(|row| concerns(request, row.payment));
    list_records(request, wanted.map(|row| (millis(row.created_at), row.id)), |id| dispute(book, &book.disputes[&id]))
}

fn list_payouts(desk: &mut Desk, request: &Request) -> Answer {
    let batches = &desk.book.settlements;
    list_records(request, batches.values().map(|batch| (millis(batch.at), batch.id)), |id| payout(&batches[&id]))
}

fn list_payout_lines(desk: &mut Desk, request: &Request) -> Answer {
    let (book, expand) = (&desk.book, expansions(request));
    let batch = named(&book.settlements, "po_", request.query.get("payout").unwrap_or_default()).ok_or_else(missing)?;
    let mut lines = [&batch.payments[..], &batch.refunds, &batch.disputes, &[batch.id]].concat();
    lines.sort_unstable();
    list_records(request, lines.into_iter().map(|id| (millis(batch.at), id)), |id| {
        balance_transaction(book, id, &expand)
    })
}

fn list_payments(book: &Book, request: &Request, places: &[Place], row: impl Fn(&Payment, &[&str]) -> Value) -> Answer {
    let last = starting_after(request).map(|id| book.payments.get(&id).map(place).ok_or_else(missing)).transpose()?;
    let older = last.map_or(places, |last| &places[..places.partition_point(|place| *place < last)]);
    let expand = expansions(request);
    list(request, older, |id| row(&book.payments[&id], &expand))
}

/// For records whose ids rise with their times.
fn list_records(request: &Request, places: impl Iterator<Item = Place>, row: impl Fn(Id) -> Value) -> Answer {
    let (period, last) = (created(request), starting_after(request).unwrap_or(Id::MAX));
    list(request, &places.filter(|(at, id)| period.contains(at) && *id < last).collect::<Vec<_>>(), row)
}

fn list(request: &Request, places: &[Place], row: impl Fn(Id) -> Value) -> Answer {
    let size = request.query.number("limit").unwrap_or(DEFAULT_PAGE_SIZE);
    (1..=LARGEST_PAGE).contains(&size).ok_or_else(|| invalid("parameter_invalid_integer", "Invalid limit"))?;
    let data: Vec<_> = Page { index: 0, size }.of(places).map(|(_, id)| row(*id)).collect();
    Ok(Reply::ok(json!({"object": "list", "url": request.path, "data": data, "has_more": places.len() > size})))
}

fn starting_after(request: &Request) -> Option<Id> {
    request.query.get("starting_after").and_then(number_in)
}

fn created(request: &Request) -> Period {
    let bound = |name: &str, offset: i64| {
        let seconds = request.query.number::<i64>(&format!("created[{name}]"))?;
        Some(seconds.saturating_mul(1000).saturating_add(offset))
    };
    bound("gte", 0).or(bound("gt", 1000)).unwrap_or(i64::MIN)
        ..=bound("lte", 999).or(bound("lt", -1)).unwrap_or(i64::MAX)
}

fn expansions(request: &Request) -> Vec<&str> {
    let asked = request.query.0.iter().filter(|(name, _)| name.starts_with("expand["));
    asked.map(|(_, path)| path.strip_prefix("data.").unwrap_or(path)).collect()
}

fn concerns(request: &Request, payment: Id) -> bool {
    let wanted = request.query.get("payment_intent").or(request.query.get("charge"));
    wanted.is_none_or(|name| number_in(name) == Some(payment))
}

fn named<'a, T>(records: &'a BTreeMap<Id, T>, prefix: &str, name: &str) -> Option<&'a T> {
    records.get(&number_in(name.strip_prefix(prefix)?)?)
}

fn amount_in(text: &str, currency: &str) -> Result<i64, Reply> {
    unscaled(text, scale(currency)).ok_or_else(|| invalid("parameter_invalid_integer", "Invalid positive integer"))
}

fn error(status: u16, kind: &str, code: Option<&str>, message: &str) -> Reply {
    Reply { status, body: json!({"error": {"type": kind, "code": code, "message": message}}) }
}

fn invalid(code: &str, message: &str) -> Reply {
    error(400, "invalid_request_error", Some(code), message)
}

fn missing() -> Reply {
    Reply { status: 404, ..invalid("resource_missing", "No such object") }
}

//! Monnify: a login token, naira as numbers or strings, Lagos times with no zone, and lettered refusal codes.

use std::cmp::Ordering;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use time::OffsetDateTime;
use time::macros::{format_description, offset};

use super::*;
use crate::providers::Refusal;
use crate::providers::book::Listing;
use crate::providers::records::*;
use crate::providers::wire::{Page, formatted, hmac_sha512, major_number, major_text, minor_from_major, number_in};

const CONTRACT_CODE: &str = "1000000001";
const WALLET: &str = "3000000001";
const TOKEN_LIFE: Duration = Duration::from_hours(1);
const CHECKOUT_LIFE: time::Duration = time::Duration::minutes(40);
/// The same amount to the same account within this time is refused with `D07`.
const DUPLICATE_WINDOW: Duration = Duration::from_mins(2);
const DEFAULT_PAGE_SIZE: usize = 10;
/// Not published; a cap keeps callers from assuming that they get the size they ask for.
const LARGEST_PAGE: usize = 100;
/// NGN 100.
const SMALLEST_REFUND: i64 = 10_000;
const LONGEST_REFUND_REASON: usize = 64;
const LONGEST_CUSTOMER_NOTE: usize = 16;

pub struct Monnify;

impl Dialect for Monnify {
    fn supports(&self) -> Supports {
        Supports {
            api: true,
            signed_body: true,
            payer_borne_fee: true,
            payouts: true,
            payout_reversals: true,
            refunds: true,
            idempotent_refunds: true,
            settlements: true,
            ..Supports::default()
        }
    }

    fn keys(&self, mode: Mode, signing: Signing) -> Keys {
        let public_key = format!("MK_{}_{}", if mode == Mode::Test { "TEST" } else { "PROD" }, secrets::random());
        Keys { public_key, api_key: secrets::random().to_uppercase(), ..Keys::random(mode, signing) }
    }

    fn settings(&self, keys: &Keys) -> Vec<(&'static str, Setting)> {
        vec![
            ("api_key", Setting::Secret(keys.api_key.clone())),
            ("api_user", Setting::Secret(keys.public_key.clone())),
            ("contract_code", Setting::Toml(format!("{CONTRACT_CODE:?}"))),
            ("wallet", Setting::Toml(format!("{WALLET:?}"))),
        ]
    }

    fn payment_id(&self, id: Id) -> String {
        format!("MNFY|10|{id}")
    }

    fn route(&self, request: &Request) -> Option<(Call, Handler)> {
        let segments = request.segments();
        Some(match (request.method.as_str(), segments.strip_prefix(&["api"])?) {
            ("POST", ["v1", "auth", "login"]) => (Call::Login, log_in),
            ("POST", ["v1", "merchant", "transactions", "init-transaction"]) => (Call::Checkout, initialize),
            ("GET", ["v2", "merchant", "transactions", "query"] | ["v2", "transactions", _]) => (Call::Lookup, query),
            ("GET", ["v1", "transactions", "search"]) => (Call::List, search),
            ("POST", ["v2", "disbursements", "single"]) => (Call::Transfer, create_transfer),
            ("GET", ["v2", "disbursements", "single", "summary"]) => (Call::TransferLookup, fetch_transfer),
            ("POST", ["v1", "refunds", "initiate-refund"]) => (Call::Refund, create_refund),
            ("GET", ["v1", "refunds", _]) => (Call::RefundLookup, fetch_refund),
            ("GET", ["v1", "refunds"]) => (Call::RefundLookup, list_refunds),
            ("GET", ["v1", "transactions", "find-by-settlement-reference"]) => (Call::Settlements, settlement_lines),
            ("GET", ["v1", "settlement-detail"]) => (Call::Settlements, settlement_of_payment),
            _ => return None,
        })
    }

    fn authenticate(&self, desk: &Desk, request: &Request, call: Call) -> Result<(), Reply> {
        if call == Call::Login {
            let pair = BASE64_STANDARD.encode(format!("{}:{}", desk.keys.public_key, desk.keys.api_key));
            return (request.header("authorization") == Some(&format!("Basic {pair}")))
                .ok_or_else(|| self.trouble(Trouble::WrongKey));
        }
        let issued = request.bearer().and_then(|token| desk.tokens.get(token));
        let expired = json!({"error": "invalid_token", "error_description": "Access token expired"});
        issued.is_some_and(|issued| issued.elapsed() < TOKEN_LIFE).ok_or(Reply { status: 401, body: expired })
    }

    fn trouble(&self, trouble: Trouble) -> Reply {
        match trouble {
            Trouble::WrongKey => error(401, "99", "Bad credentials"),
            Trouble::NoSuchPath => Reply { status: 404, body: json!({"status": 404, "error": "Not Found"}) },
            Trouble::RateLimited => error(429, "99", "Too many requests"),
            Trouble::Internal => error(500, "99", "An unexpected error occurred"),
            Trouble::NoFunds(Call::Refund) => error(422, "R5", "Insufficient wallet balance"),
            Trouble::NoFunds(_) => error(400, "D04", "You do not have sufficient balance to process this request"),
        }
    }

    fn announce(&self, desk: &Desk, change: Change) -> Vec<Value> {
        let book = &desk.book;
        let (kind, data) = match change {
            Change::Payment(id) if book.payments[&id].status == PaymentStatus::Succeeded => {
                ("SUCCESSFUL_TRANSACTION", payment_event(&book.payments[&id]))
            }
            Change::Transfer(id) => match book.transfers[&id].status {
                TransferStatus::Pending => return Vec::new(),
                TransferStatus::Succeeded => ("SUCCESSFUL_DISBURSEMENT", transfer(&book.transfers[&id])),
                TransferStatus::Failed => ("FAILED_DISBURSEMENT", transfer(&book.transfers[&id])),
                TransferStatus::Reversed => ("REVERSED_DISBURSEMENT", transfer(&book.transfers[&id])),
            },
            Change::Refund(id) => match book.refunds[&id].status {
                RefundStatus::Pending => return Vec::new(),
                RefundStatus::Completed => ("SUCCESSFUL_REFUND", refund(book, &book.refunds[&id])),
                RefundStatus::Failed => ("FAILED_REFUND", refund(book, &book.refunds[&id])),
            },
            Change::Settlement(id) => {
                let batch = &book.settlements[&id];
                let lines: Vec<_> = batch.payments.iter().map(|id| payment_event(&book.payments[id])).collect();
                ("SETTLEMENT", with(settlement(batch), json!({"transactions": lines})))
            }
            Change::Payment(_) | Change::Dispute(_) => return Vec::new(),
        };
        vec![json!({"eventType": kind, "eventData": data})]
    }

    fn sign(&self, keys: &Keys, message: &Message) -> Vec<(&'static str, String)> {
        vec![("monnify-signature", hex::encode(hmac_sha512(keys.api_key.as_bytes(), &[message.body])))]
    }
}

fn log_in(desk: &mut Desk, _: &Request) -> Answer {
    let token = secrets::random();
    desk.tokens.insert(token.clone(), Instant::now());
    done(json!({"accessToken": token, "expiresIn": TOKEN_LIFE.as_secs()}))
}

fn initialize(desk: &mut Desk, request: &Request) -> Answer {
    let body = request.json();
    let (reference, currency) =
        (required(&body, "paymentReference", invalid)?, required(&body, "currencyCode", invalid)?);
    required(&body, "customerEmail", invalid)?;
    (body["contractCode"] == CONTRACT_CODE).ok_or_else(|| invalid("Unknown contract code"))?;
    let asked = checkout(amount_in(&body["amount"])?, body["redirectUrl"].as_str());
    if desk.book.payments_for(reference).next().is_some() {
        return Err(error(422, "99", "Duplicate payment reference"));
    }
    let id = desk.book.start_checkout(reference, currency, asked);
    done(json!({
        "transactionReference": desk.book.payments[&id].provider_id, "paymentReference": reference,
        "checkoutUrl": desk.pay_page(id),
    }))
}

fn query(desk: &mut Desk, request: &Request) -> Answer {
    let book = &desk.book;
    let found = match (request.query.get("paymentReference"), request.query.get("transactionReference")) {
        (Some(reference), _) => book.payments_for(reference).next(),
        (None, Some(name)) => named(book, name),
        // Vertical bars that are not percent-encoded find nothing.
        (None, None) => named(book, &request.last_segment()).filter(|_| !request.path.contains('|')),
    };
    let payment = found.ok_or_else(|| error(404, "99", "Could not find transaction with the specified reference"))?;
    done(with(transaction(payment), json!({"paymentStatus": present_status(book, payment)})))
}

fn search(desk: &mut Desk, request: &Request) -> Answer {
    let listing = match request.query.get("paymentStatus") {
        None => Listing::All,
        Some("PAID") => Listing::Succeeded,
        Some("FAILED") => Listing::Failed,
        Some(_) => return Err(invalid("The sandbox filters by PAID and FAILED only")),
    };
    let bound = |name, open| request.query.get(name).map_or(Ok(open), str::parse).map_err(|_| invalid("Invalid time"));
    let book = &desk.book;
    paged(request, book.listed(listing, &(bound("from", i64::MIN)?..=bound("to", i64::MAX)?)), |(_, id)| {
        row(book, &book.payments[id])
    })
}

fn create_transfer(desk: &mut Desk, request: &Request) -> Answer {
    let body = request.json();
    let (reference, currency) = (required(&body, "reference", invalid)?, required(&body, "currency", invalid)?);
    required(&body, "narration", invalid)?;
    (body["sourceAccountNumber"] == WALLET).ok_or_else(|| invalid("Unknown source account"))?;
    let amount = amount_in(&body["amount"])?;
    let recipient = recipient(&body, ["destinationBankCode", "destinationAccountNumber", "destinationAccountName"]);
    let recipient = recipient.ok_or_else(|| error(400, "D03", "Invalid account details supplied"))?;
    if desk.book.transfer_for(reference).is_some() {
        return Err(error(400, "D05", "Supplied reference already exists"));
    }
    let likeness = (recipient.account_number.clone(), amount);
    if desk.recent_transfers.get(&likeness).is_some_and(|sent| sent.elapsed() < DUPLICATE_WINDOW) {
        return Err(error(400, "D07", "Duplicate request: the same amount was just sent to this account"));
    }
    desk.recent_transfers.insert(likeness, Instant::now());
    let id = desk.book.start_transfer(reference, amount, currency, recipient);
    let sent = &desk.book.transfers[&id];
    done(json!({"reference": reference, "status": "PENDING", "amount": naira(amount), "totalFee": naira(sent.fee)}))
}

fn fetch_transfer(desk: &mut Desk, request: &Request) -> Answer {
    let found = request.query.get("reference").and_then(|reference| desk.book.transfer_for(reference));
    done(transfer(found.ok_or_else(|| error(404, "D02", "Transaction does not exist"))?))
}

fn create_refund(desk: &mut Desk, request: &Request) -> Answer {
    let (body, book) = (request.json(), &mut desk.book);
    let reference = required(&body, "refundReference", invalid)?;
    for (name, longest) in [("refundReason", LONGEST_REFUND_REASON), ("customerNote", LONGEST_CUSTOMER_NOTE)] {
        (required(&body, name, invalid)?.len() <= longest).ok_or_else(|| error(422, "R8", "Text is too long"))?;
    }
    if refund_named(book, reference).is_some() {
        return Err(error(422, "R9", "Supplied refund reference already exists"));
    }
    let payment = named(book, required(&body, "transactionReference", invalid)?);
    let payment = payment.ok_or_else(|| error(422, "R1", "Transaction does not exist"))?.id;
    let amount = amount_in(&body["refundAmount"])?;
    (amount >= SMALLEST_REFUND).ok_or_else(|| error(422, "R4", "The refund amount is below the minimum"))?;
    let id = book.start_refund(payment, amount, Some(reference)).map_err(|refusal| match refusal {
        Refusal::MoreThanIsLeft { left: 0 } => error(422, "R12", "The transaction has been fully refunded"),
        Refusal::MoreThanIsLeft { .. } => error(422, "R3", "The refund amount is above the transaction amount"),
        _ => error(422, "R2", "Refund is not permitted for this transaction"),
    })?;
    done(refund(book, &book.refunds[&id]))
}

fn fetch_refund(desk: &mut Desk, request: &Request) -> Answer {
    let found = refund_named(&desk.book, &request.last_segment());
    done(refund(&desk.book, found.ok_or_else(|| error(422, "R7", "No refund was initiated with this reference"))?))
}

fn list_refunds(desk: &mut Desk, request: &Request) -> Answer {
    paged(request, &desk.book.refunds.values().collect::<Vec<_>>(), |row| refund(&desk.book, row))
}

fn settlement_lines(desk: &mut Desk, request: &Request) -> Answer {
    let book = &desk.book;
    let batch = request.query.get("reference").and_then(number_in).and_then(|id| book.settlements.get(&id));
    paged(request, &batch.ok_or_else(no_settlement)?.payments, |id| transaction(&book.payments[id]))
}

fn settlement_of_payment(desk: &mut Desk, request: &Request) -> Answer {
    let payment = request.query.get("transactionReference").and_then(|name| named(&desk.book, name));
    done(settlement(&desk.book.settlements[&payment.and_then(|payment| payment.settlement).ok_or_else(no_settlement)?]))
}

/// As a lookup gives it: every amount a string.
fn transaction(payment: &Payment) -> Value {
    let text = |minor| major_text(minor, "NGN");
    json!({
        "transactionReference": payment.provider_id, "paymentReference": payment.reference,
        "paymentStatus": payment_status(payment), "amountPaid": text(payment.paid_at.map_or(0, |_| payment.charged())),
        "totalPayable": text(payment.asked() + payment.payer_fee()),
        "settlementAmount": payment.paid_at.map(|_| text(payment.net())), "currency": payment.currency,
        "paidOn": payment.paid_at.map(day_first), "paymentMethod": "ACCOUNT_TRANSFER", "metaData": {},
        "product": {"type": "WEB_SDK", "reference": payment.reference}, "customer": {"email": PAYER_EMAIL},
    })
}

/// As a callback gives it: numbers beside a string, and either spelling of the time.
fn payment_event(payment: &Payment) -> Value {
    let mut event = transaction(payment);
    event["amountPaid"] = naira(payment.charged());
    event["totalPayable"] = naira(payment.asked() + payment.payer_fee());
    event["paymentSourceInformation"] = json!({});
    if payment.id.is_multiple_of(2) {
        event["paidOn"] = json!(payment.paid_at.map(year_first));
        event["paymentSourceInformation"] = json!([{"amountPaid": event["amountPaid"], "accountName": "ADA PAYER"}]);
    }
    event
}

/// As a list gives it, under other names.
fn row(book: &Book, payment: &Payment) -> Value {
    json!({
        "transactionReference": payment.provider_id, "paymentReference": payment.reference,
        "paymentStatus": present_status(book, payment), "amount": naira(payment.asked()), "currencyCode": payment.currency,
        "createdOn": year_first(payment.created_at), "completedOn": payment.paid_at.map(year_first),
        "paymentMethod": "ACCOUNT_TRANSFER", "customerDTO": {"email": PAYER_EMAIL},
    })
}

fn present_status(book: &Book, payment: &Payment) -> &'static str {
    let is_refunded = book.refunded(payment, RefundStatus::Completed) == payment.charged();
    if is_refunded { "REFUNDED" } else { payment_status(payment) }
}

fn payment_status(payment: &Payment) -> &'static str {
    match (payment.status, payment.amount.cmp(&payment.asked())) {
        (PaymentStatus::Unpaid, _) if payment.has_expired(CHECKOUT_LIFE) => "EXPIRED",
        (PaymentStatus::Unpaid, _) => "PENDING",
        (PaymentStatus::Failed, _) => "FAILED",
        (PaymentStatus::Reversed, _) => "REVERSED",
        (PaymentStatus::Succeeded, Ordering::Less) => "PARTIALLY_PAID",
        (PaymentStatus::Succeeded, Ordering::Equal) => "PAID",
        (PaymentStatus::Succeeded, Ordering::Greater) => "OVERPAID",
    }
}

fn transfer(transfer: &Transfer) -> Value {
    let status = match transfer.status {
        TransferStatus::Pending => "PENDING",
        TransferStatus::Succeeded => "SUCCESS",
        TransferStatus::Failed => "FAILED",
        TransferStatus::Reversed => "REVERSED",
    };
    json!({
        "reference": transfer.reference, "transactionReference": format!("MFDS{}", transfer.id), "status": status,
        "amount": naira(transfer.amount), "fee": naira(transfer.fee), "currency": transfer.currency,
        "destinationAccountNumber": transfer.recipient.account_number, "destinationBankCode": transfer.recipient.bank_code,
        "completedOn": (transfer.status != TransferStatus::Pending).then(|| day_first(transfer.created_at)),
    })
}

fn refund(book: &Book, refund: &Refund) -> Value {
    let status = match refund.status {
        RefundStatus::Pending => "PENDING",
        RefundStatus::Completed => "COMPLETED",
        RefundStatus::Failed => "FAILED",
    };
    json!({
        "refundReference": refund_reference(refund), "transactionReference": book.payments[&refund.payment].provider_id,
        "refundAmount": naira(refund.amount), "refundStatus": status, "createdOn": day_first(refund.created_at),
        "completedOn": (refund.status != RefundStatus::Pending).then(|| day_first(refund.created_at)),
    })
}

/// Refunds are paid from the wallet, so a batch deducts none.
fn settlement(batch: &Settlement) -> Value {
    json!({
        "settlementReference": format!("STL{}", batch.id), "amount": major_text(batch.gross - batch.fees, "NGN"),
        "settlementTime": day_first(batch.at), "transactionsCount": batch.payments.len(),
    })
}

fn refund_reference(refund: &Refund) -> String {
    refund.note.clone().unwrap_or_else(|| format!("MNFY-REFUND-{}", refund.id))
}

fn refund_named<'a>(book: &'a Book, reference: &str) -> Option<&'a Refund> {
    book.refunds.values().rfind(|refund| refund_reference(refund) == reference)
}

fn named<'a>(book: &'a Book, name: &str) -> Option<&'a Payment> {
    book.payments.get(&number_in(name)?).filter(|payment| payment.provider_id == name)
}

fn naira(kobo: i64) -> Value {
    major_number(kobo, "NGN")
}

fn amount_in(naira: &Value) -> Result<i64, Reply> {
    minor_from_major(naira, "NGN").ok_or_else(|| invalid("Invalid amount"))
}

/// `17/11/2021 3:48:10 PM`
fn day_first(at: OffsetDateTime) -> String {
    let format = format_description!("[day]/[month]/[year] [hour repr:12 padding:none]:[minute]:[second] [period]");
    formatted(at.to_offset(offset!(+1)), format)
}

/// `2021-11-17 15:48:10.615`
fn year_first(at: OffsetDateTime) -> String {
    let format = format_description!("[year]-[month]-[day] [hour]:[minute]:[second].[subsecond digits:3]");
    formatted(at.to_offset(offset!(+1)), format)
}

fn paged<T>(request: &Request, rows: &[T], row: impl Fn(&T) -> Value) -> Answer {
    let size = request.query.number("size").unwrap_or(DEFAULT_PAGE_SIZE).clamp(1, LARGEST_PAGE);
    let page = Page { index: request.query.number("page").unwrap_or(0), size };
    let (content, pages) = (page.of(rows).map(row).collect::<Vec<_>>(), page.count(rows.len()));
    done(json!({
        "content": content, "totalElements": rows.len(), "totalPages": pages, "number": page.index, "size": size,
        "last": page.index.saturating_add(1) >= pages,
    }))
}

fn done(body: Value) -> Answer {
    Ok(Reply::ok(
        json!({"requestSuccessful": true, "responseMessage": "success", "responseCode": "0", "responseBody": body}),
    ))
}

fn error(status: u16, code: &str, message: &str) -> Reply {
    Reply { status, body: json!({"requestSuccessful": false, "responseMessage": message, "responseCode": code}) }
}

fn invalid(message: &str) -> Reply {
    error(400, "99", message)
}

fn no_settlement() -> Reply {
    error(404, "99", "Settlement not found")
}

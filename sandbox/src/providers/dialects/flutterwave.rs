//! Flutterwave v3: major units, many transactions per reference, and callbacks that carry a bare secret.

use serde_json::{Value, json};

use super::*;
use crate::providers::book::{Listing, Period, place};
use crate::providers::records::*;
use crate::providers::wire::{Page, iso, major_number, millis, minor_from_major};

const PAGE_SIZE: usize = 10;
const LONGEST_REFERENCE: usize = 100;
/// NGN 100.
const SMALLEST_REFUND: i64 = 10_000;

pub struct Flutterwave;

impl Dialect for Flutterwave {
    fn supports(&self) -> Supports {
        Supports {
            api: true,
            failure_callbacks: true,
            other_currencies: true,
            payer_borne_fee: true,
            payouts: true,
            refunds: true,
            disputes: true,
            settlements: true,
            ..Supports::default()
        }
    }

    fn keys(&self, mode: Mode, signing: Signing) -> Keys {
        let api_key = format!("FLWSECK{}-{}-X", if mode == Mode::Test { "_TEST" } else { "" }, secrets::random());
        Keys { api_key, webhook_secret: secrets::random(), ..Keys::random(mode, signing) }
    }

    fn settings(&self, keys: &Keys) -> Vec<(&'static str, Setting)> {
        keys.api_key_and_webhook_secret()
    }

    fn retries_keep_their_id(&self) -> bool {
        false
    }

    fn route(&self, request: &Request) -> Option<(Call, Handler)> {
        let segments = request.segments();
        Some(match (request.method.as_str(), segments.strip_prefix(&["v3"])?) {
            ("POST", ["payments"]) => (Call::Checkout, create_link),
            ("GET", ["transactions", "verify_by_reference"] | ["transactions", _, "verify"]) => (Call::Lookup, verify),
            ("GET", ["transactions"]) if request.query.get("tx_ref").is_some() => (Call::Lookup, list_transactions),
            ("GET", ["transactions"]) => (Call::List, list_transactions),
            ("POST", ["transfers"]) => (Call::Transfer, create_transfer),
            ("GET", ["transfers"]) => (Call::TransferLookup, list_transfers),
            ("GET", ["transfers", _]) => (Call::TransferLookup, fetch_transfer),
            ("POST", ["transactions", _, "refund"]) => (Call::Refund, create_refund),
            ("GET", ["refunds"]) => (Call::RefundLookup, list_refunds),
            ("GET", ["refunds", _]) => (Call::RefundLookup, fetch_refund),
            ("GET", ["chargebacks"]) => (Call::DisputeLookup, list_chargebacks),
            ("GET", ["settlements"]) => (Call::Settlements, list_settlements),
            ("GET", ["settlements", _]) => (Call::Settlements, fetch_settlement),
            ("GET", ["balances"]) => (Call::Balance, |_, _| done("Wallet balances fetched", json!([]))),
            _ => return None,
        })
    }

    fn trouble(&self, trouble: Trouble) -> Reply {
        match trouble {
            Trouble::WrongKey => error(401, "Invalid authorization key"),
            Trouble::NoSuchPath => error(404, "Cannot find this path"),
            Trouble::RateLimited => error(429, "Too many requests"),
            Trouble::Internal => Reply {
                status: 500,
                body: json!({"error_id": "ERR1", "message": "Application error", "code": "app_error"}),
            },
            Trouble::NoFunds(_) => invalid("Insufficient funds in customer wallet"),
        }
    }

    fn announce(&self, desk: &Desk, change: Change) -> Vec<Value> {
        let book = &desk.book;
        let body = match change {
            Change::Payment(id)
                if matches!(book.payments[&id].status, PaymentStatus::Succeeded | PaymentStatus::Failed) =>
            {
                json!({"event": "charge.completed", "event.type": "CARD_TRANSACTION", "data": transaction(&book.payments[&id])})
            }
            Change::Transfer(id)
                if matches!(book.transfers[&id].status, TransferStatus::Succeeded | TransferStatus::Failed) =>
            {
                json!({"event": "transfer.completed", "event.type": "Transfer", "data": transfer(&book.transfers[&id])})
            }
            Change::Refund(id) if book.refunds[&id].status != RefundStatus::Pending => {
                let row = refund(book, &book.refunds[&id]);
                // Flat, with no `event`, and with a `TransactionId` that is not the charge's.
                json!({
                    "id": id, "AmountRefunded": row["amount_refunded"], "status": row["status"],
                    "FlwRef": row["flw_ref"], "TransactionId": 9_000_001, "comments": row["comment"], "meta": row["meta"],
                })
            }
            Change::Dispute(id) => {
                let event = match book.disputes[&id].status {
                    DisputeStatus::Open => "chargeback.initiated",
                    DisputeStatus::Lost => "chargeback.lost",
                    DisputeStatus::Won => return Vec::new(),
                };
                json!({"event": event, "data": chargeback(book, &book.disputes[&id])})
            }
            Change::Payment(_) | Change::Transfer(_) | Change::Refund(_) | Change::Settlement(_) => return Vec::new(),
        };
        vec![body]
    }

    fn sign(&self, keys: &Keys, _: &Message) -> Vec<(&'static str, String)> {
        vec![("verif-hash", keys.webhook_secret.clone())]
    }
}

/// A repeated `tx_ref` gets another link.
fn create_link(desk: &mut Desk, request: &Request) -> Answer {
    let body = request.json();
    let reference = reference_in(&body, "tx_ref")?;
    required(&body["customer"], "email", invalid)?;
    let currency = body["currency"].as_str().unwrap_or("NGN");
    let asked = checkout(amount_in(&body, currency)?, Some(required(&body, "redirect_url", invalid)?));
    let id = desk.book.start_checkout(reference, currency, asked);
    done("Hosted Link", json!({"link": desk.pay_page(id)}))
}

/// Which of a reference's transactions the real API picks is unknown; this picks the newest.
fn verify(desk: &mut Desk, request: &Request) -> Answer {
    let found = match request.query.get("tx_ref") {
        Some(reference) => desk.book.payments_for(reference).rfind(is_tried),
        None => request.id_in_path().and_then(|id| desk.book.payments.get(&id)).filter(is_tried),
    };
    let payment = found.ok_or_else(|| invalid("No transaction was found for this id"))?;
    let settled = json!({"amount_settled": payment.paid_at.map(|_| major_number(payment.net(), &payment.currency))});
    done("Transaction fetched successfully", with(transaction(payment), settled))
}

fn list_transactions(desk: &mut Desk, request: &Request) -> Answer {
    let (book, period) = (&desk.book, period(request)?);
    let status = request.query.get("status");
    // Ids are strings here, and numbers everywhere else.
    let row = |(_, id): &(i64, Id)| with(transaction(&book.payments[id]), json!({"id": id.to_string()}));
    if let Some(reference) = request.query.get("tx_ref") {
        let tried = book.payments_for(reference).filter(is_tried);
        let wanted = tried.filter(|payment| status.is_none_or(|status| status == payment_status(payment)));
        return paged(request, &wanted.map(place).filter(|(at, _)| period.contains(at)).collect::<Vec<_>>(), row);
    }
    let listing = match status {
        None => Listing::Tried,
        Some("successful") => Listing::Succeeded,
        Some("failed") => Listing::Failed,
        Some(_) => return Err(invalid("The sandbox filters by successful and failed only")),
    };
    paged(request, book.listed(listing, &period), row)
}

fn create_transfer(desk: &mut Desk, request: &Request) -> Answer {
    let body = request.json();
    let (reference, currency) = (reference_in(&body, "reference")?, required(&body, "currency", invalid)?);
    let amount = amount_in(&body, currency)?;
    let recipient = recipient(&body, ["account_bank", "account_number", "beneficiary_name"]);
    let recipient = recipient.ok_or_else(|| invalid("Account resolve failed"))?;
    if desk.book.transfer_for(reference).is_some() {
        return Err(invalid("Payout with this ref already exists"));
    }
    let id = desk.book.start_transfer(reference, amount, currency, recipient);
    done("Transfer Queued Successfully", with(transfer(&desk.book.transfers[&id]), json!({"status": "NEW"})))
}

fn fetch_transfer(desk: &mut Desk, request: &Request) -> Answer {
    let found = request.id_in_path().and_then(|id| desk.book.transfers.get(&id));
    done("Transfer fetched", transfer(found.ok_or_else(|| error(404, "Transfer not found"))?))
}

fn list_transfers(desk: &mut Desk, request: &Request) -> Answer {
    let rows: Vec<_> = match request.query.get("reference") {
        Some(reference) => desk.book.transfer_for(reference).into_iter().collect(),
        None => desk.book.transfers.values().collect(),
    };
    paged(request, &rows, |row| transfer(row))
}

fn create_refund(desk: &mut Desk, request: &Request) -> Answer {
    let (body, book) = (request.json(), &mut desk.book);
    let payment = request.id_in_path().and_then(|id| book.payments.get(&id));
    let payment = payment.ok_or_else(|| invalid("No transaction was found for this id"))?;
    let amount = if body["amount"].is_null() { payment.amount } else { amount_in(&body, &payment.currency)? };
    if payment.currency == "NGN" && amount < SMALLEST_REFUND {
        return Err(invalid("Amount should be above NGN100"));
    }
    let payment = payment.id;
    let started = book.start_refund(payment, amount, body["comments"].as_str());
    let id = started.map_err(|refusal| invalid(&format!("Cannot refund: {refusal}")))?;
    done("Transaction refund initiated", with(refund(book, &book.refunds[&id]), json!({"tx_id": payment})))
}

/// Without the usual envelope.
fn fetch_refund(desk: &mut Desk, request: &Request) -> Answer {
    let found = request.id_in_path().and_then(|id| desk.book.refunds.get(&id));
    Ok(Reply::ok(refund(&desk.book, found.ok_or_else(|| error(404, "Refund not found"))?)))
}

/// Integrations disagree on the filter for one payment, so none is honoured.
fn list_refunds(desk: &mut Desk, request: &Request) -> Answer {
    let (book, period) = (&desk.book, period(request)?);
    let rows: Vec<_> = book.refunds.values().filter(|row| period.contains(&millis(row.created_at))).collect();
    paged(request, &rows, |row| refund(book, row))
}

fn list_chargebacks(desk: &mut Desk, request: &Request) -> Answer {
    let (book, period) = (&desk.book, period(request)?);
    let is_wanted = |row: &&Dispute| {
        period.contains(&millis(row.created_at))
            && request.query.get("flw_ref").is_none_or(|name| name == flw_ref(row.payment))
    };
    paged(request, &book.disputes.values().filter(is_wanted).collect::<Vec<_>>(), |row| {
        let payment = &book.payments[&row.payment];
        with(chargeback(book, row), json!({"transaction_id": payment.id, "tx_ref": payment.reference}))
    })
}

fn list_settlements(desk: &mut Desk, request: &Request) -> Answer {
    let period = period(request)?;
    let batches: Vec<_> = desk.book.settlements.values().filter(|batch| period.contains(&millis(batch.at))).collect();
    paged(request, &batches, |batch| settlement(batch))
}

fn fetch_settlement(desk: &mut Desk, request: &Request) -> Answer {
    let batch = request.id_in_path().and_then(|id| desk.book.settlements.get(&id));
    let batch = batch.ok_or_else(|| error(404, "Settlement not found"))?;
    let line = |id| {
        let payment = &desk.book.payments[id];
        let major = |minor| major_number(minor, &payment.currency);
        json!({
            "id": id, "tx_ref": payment.reference, "flw_ref": flw_ref(*id), "currency": payment.currency,
            "charged_amount": major(payment.charged()), "app_fee": major(payment.fee), "merchant_fee": 0,
            "stampduty_charge": 0, "settlement_amount": major(payment.net()),
        })
    };
    let lines: Vec<_> = batch.payments.iter().map(line).collect();
    done("Settlement fetched", with(settlement(batch), json!({"transactions": lines})))
}

fn transaction(payment: &Payment) -> Value {
    let major = |minor| major_number(minor, &payment.currency);
    json!({
        "id": payment.id, "tx_ref": payment.reference, "flw_ref": flw_ref(payment.id),
        "status": payment_status(payment), "amount": major(payment.amount), "charged_amount": major(payment.charged()),
        "app_fee": major(payment.fee), "merchant_fee": 0, "currency": payment.currency, "payment_type": "card",
        "created_at": iso(payment.paid_at.unwrap_or(payment.created_at)), "customer": {"email": PAYER_EMAIL},
    })
}

fn payment_status(payment: &Payment) -> &'static str {
    match payment.status {
        PaymentStatus::Unpaid => "pending",
        PaymentStatus::Failed => "failed",
        PaymentStatus::Succeeded => "successful",
        PaymentStatus::Reversed => "reversed",
    }
}

fn transfer(transfer: &Transfer) -> Value {
    let status = match transfer.status {
        TransferStatus::Pending => "PENDING",
        TransferStatus::Succeeded => "SUCCESSFUL",
        TransferStatus::Failed | TransferStatus::Reversed => "FAILED",
    };
    json!({
        "id": transfer.id, "reference": transfer.reference, "status": status, "currency": transfer.currency,
        "amount": major_number(transfer.amount, &transfer.currency), "fee": major_number(transfer.fee, &transfer.currency),
        "account_number": transfer.recipient.account_number, "bank_code": transfer.recipient.bank_code,
        "full_name": transfer.recipient.name, "complete_message": "", "requires_approval": 0, "is_approved": 1,
        "created_at": iso(transfer.created_at),
    })
}

fn refund(book: &Book, refund: &Refund) -> Value {
    // `completed` means only that it has started, and a failure shows only in `meta`, which may be JSON in a string.
    let (status, meta) = match refund.status {
        RefundStatus::Pending => ("completed", json!({"source": "availablebalance"})),
        RefundStatus::Completed => ("completed-mpgs", json!({"disburse_status": "successful"})),
        RefundStatus::Failed => ("completed", json!({"disburse_status": "failed"})),
    };
    json!({
        "id": refund.id, "transaction_id": refund.payment, "flw_ref": flw_ref(refund.payment), "status": status,
        "amount_refunded": major_number(refund.amount, &book.payments[&refund.payment].currency),
        "comment": refund.note, "created_at": iso(refund.created_at),
        "meta": if refund.id.is_multiple_of(2) { json!(meta.to_string()) } else { meta },
    })
}

fn chargeback(book: &Book, dispute: &Dispute) -> Value {
    let status = match dispute.status {
        DisputeStatus::Open => "initiated",
        DisputeStatus::Won => "won",
        DisputeStatus::Lost => "lost",
    };
    json!({
        "id": dispute.id, "flw_ref": flw_ref(dispute.payment), "status": status, "stage": "new",
        "amount": major_number(dispute.amount, &book.payments[&dispute.payment].currency),
        "due_date": iso(dispute.created_at + time::Duration::DAY), "created_at": iso(dispute.created_at),
    })
}

fn settlement(batch: &Settlement) -> Value {
    let major = |minor| major_number(minor, &batch.currency);
    json!({
        "id": batch.id, "status": "completed", "currency": batch.currency, "gross_amount": major(batch.gross),
        "app_fee": major(batch.fees), "merchant_fee": 0, "stampduty_charge": 0, "refund": major(batch.refunded),
        "chargeback": major(batch.charged_back), "net_amount": major(batch.net()),
        "transaction_count": batch.payments.len(), "due_date": iso(batch.at), "processed_date": iso(batch.at),
        "created_at": iso(batch.at),
    })
}

fn flw_ref(payment: Id) -> String {
    format!("FLW-{payment:x}")
}

fn reference_in<'a>(body: &'a Value, name: &str) -> Result<&'a str, Reply> {
    let reference = required(body, name, invalid)?;
    (reference.len() <= LONGEST_REFERENCE).then_some(reference).ok_or_else(|| invalid("The reference is too long"))
}

fn amount_in(body: &Value, currency: &str) -> Result<i64, Reply> {
    minor_from_major(&body["amount"], currency).ok_or_else(|| invalid("Invalid amount"))
}

/// Whole days only.
fn period(request: &Request) -> Result<Period, Reply> {
    let are_days = ["from", "to"].iter().all(|name| request.query.get(name).is_none_or(|text| !text.contains('T')));
    request.query.period().filter(|_| are_days).ok_or_else(|| invalid("from and to must be YYYY-MM-DD"))
}

fn paged<T>(request: &Request, rows: &[T], row: impl Fn(&T) -> Value) -> Answer {
    let page = Page { index: request.query.number("page").unwrap_or(1_usize).saturating_sub(1), size: PAGE_SIZE };
    let data: Vec<_> = page.of(rows).map(row).collect();
    let info = json!({"total": rows.len(), "current_page": page.index + 1, "total_pages": page.count(rows.len())});
    Ok(Reply::ok(json!({"status": "success", "message": "Fetched", "meta": {"page_info": info}, "data": data})))
}

fn done(message: &str, data: Value) -> Answer {
    Ok(Reply::ok(json!({"status": "success", "message": message, "data": data})))
}

fn error(status: u16, message: &str) -> Reply {
    Reply { status, body: json!({"status": "error", "message": message, "data": null}) }
}

fn invalid(message: &str) -> Reply {
    error(400, message)
}

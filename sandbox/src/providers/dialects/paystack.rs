//! Paystack: kobo, one transaction per reference, refunds with no idempotency and refund callbacks with no refund id.

use serde_json::{Value, json};

use super::*;
use crate::providers::Refusal;
use crate::providers::book::{Listing, Period};
use crate::providers::records::*;
use crate::providers::wire::{Page, hmac_sha512, iso, millis, number_in, text_of, unscaled};

const INTEGRATION: u32 = 100_001;
const DEFAULT_PAGE_SIZE: usize = 50;
/// Not published; a cap keeps callers from assuming that they get the size they ask for.
const LARGEST_PAGE: usize = 100;

pub struct Paystack;

impl Dialect for Paystack {
    fn supports(&self) -> Supports {
        Supports {
            api: true,
            signed_body: true,
            mode_in_events: true,
            other_currencies: true,
            payer_borne_fee: true,
            payouts: true,
            payout_reversals: true,
            refunds: true,
            disputes: true,
            settlements: true,
            ..Supports::default()
        }
    }

    fn keys(&self, mode: Mode, signing: Signing) -> Keys {
        Keys::random(mode, signing)
    }

    fn settings(&self, keys: &Keys) -> Vec<(&'static str, Setting)> {
        let mut settings = vec![("api_key", Setting::Secret(keys.api_key.clone()))];
        if keys.signing == Signing::Alternative {
            settings.push(("webhook_secrets", Setting::SecretList(keys.webhook_secret.clone())));
        }
        settings
    }

    fn route(&self, request: &Request) -> Option<(Call, Handler)> {
        Some(match (request.method.as_str(), &request.segments()[..]) {
            ("POST", ["transaction", "initialize"]) => (Call::Checkout, initialize),
            ("GET", ["transaction", "verify", _]) => (Call::Lookup, verify),
            ("GET", ["transaction", _]) => (Call::Lookup, fetch_transaction),
            ("GET", ["transaction"]) => (Call::List, list_transactions),
            ("POST", ["transferrecipient"]) => (Call::Recipient, create_recipient),
            ("POST", ["transfer"]) => (Call::Transfer, create_transfer),
            ("GET", ["transfer", "verify", _] | ["transfer", _]) => (Call::TransferLookup, fetch_transfer),
            ("POST", ["refund"]) => (Call::Refund, create_refund),
            ("GET", ["refund", _]) => (Call::RefundLookup, fetch_refund),
            ("GET", ["refund"]) => (Call::RefundLookup, list_refunds),
            ("GET", ["dispute", _]) => (Call::DisputeLookup, fetch_dispute),
            ("GET", ["dispute"]) => (Call::DisputeLookup, list_disputes),
            ("GET", ["settlement"]) => (Call::Settlements, list_settlements),
            ("GET", ["settlement", _, "transactions"]) => (Call::Settlements, settlement_lines),
            ("GET", ["balance"]) => (Call::Balance, |_, _| done("Balances retrieved", json!([]))),
            _ => return None,
        })
    }

    fn trouble(&self, trouble: Trouble) -> Reply {
        match trouble {
            Trouble::WrongKey => error(401, "invalid_Key", "Invalid key"),
            Trouble::NoSuchPath => error(404, "not_found", "Not found"),
            Trouble::RateLimited => error(429, "rate_limited", "Rate limit exceeded"),
            Trouble::Internal => Reply { status: 500, body: json!({"status": false, "message": "An error occurred"}) },
            Trouble::NoFunds(_) => {
                error(400, "insufficient_balance", "Your balance is not enough to fulfil this request")
            }
        }
    }

    fn announce(&self, desk: &Desk, change: Change) -> Vec<Value> {
        let book = &desk.book;
        let (event, data) = match change {
            Change::Payment(id) if book.payments[&id].status == PaymentStatus::Succeeded => (
                "charge.success".to_owned(),
                with(transaction(book, &book.payments[&id]), json!({"status": "success"})),
            ),
            Change::Refund(id) => {
                let refund = &book.refunds[&id];
                (format!("refund.{}", refund_status(refund.status)), refund_event(book, refund))
            }
            Change::Dispute(id) => {
                let step = if book.disputes[&id].status == DisputeStatus::Open { "create" } else { "resolve" };
                (format!("charge.dispute.{step}"), dispute(book, &book.disputes[&id]))
            }
            Change::Transfer(id) if book.transfers[&id].status != TransferStatus::Pending => {
                let sent = &book.transfers[&id];
                (format!("transfer.{}", transfer_status(sent.status)), transfer(desk, sent))
            }
            Change::Payment(_) | Change::Transfer(_) | Change::Settlement(_) => return Vec::new(),
        };
        vec![json!({"event": event, "data": data})]
    }

    fn sign(&self, keys: &Keys, message: &Message) -> Vec<(&'static str, String)> {
        let older = hex::encode(hmac_sha512(keys.api_key.as_bytes(), &[message.body]));
        let mut headers = vec![("x-paystack-signature", older)];
        if keys.signing == Signing::Alternative {
            let signed = [message.timestamp.as_bytes(), b".", message.body];
            let newer = hex::encode(hmac_sha512(keys.webhook_secret.as_bytes(), &signed));
            headers.push(("paystack-signature", format!("t={},v1=key_1:{newer}", message.timestamp)));
        }
        headers
    }
}

fn initialize(desk: &mut Desk, request: &Request) -> Answer {
    let body = request.json();
    required(&body, "email", invalid)?;
    let currency = body["currency"].as_str().unwrap_or("NGN");
    let amount = amount_in(&body, currency)?;
    let reference = body["reference"].as_str().map_or_else(secrets::random, str::to_owned);
    if !reference.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.=".contains(&byte)) {
        return Err(invalid("Invalid character in transaction reference"));
    }
    if desk.book.payments_for(&reference).next().is_some() {
        return Err(error(400, "duplicate_reference", "Duplicate Transaction Reference"));
    }
    let id = desk.book.start_checkout(&reference, currency, checkout(amount, body["callback_url"].as_str()));
    let link =
        json!({"authorization_url": desk.pay_page(id), "access_code": format!("{id:x}"), "reference": reference});
    done("Authorization URL created", link)
}

fn verify(desk: &mut Desk, request: &Request) -> Answer {
    let payment = desk.book.payments_for(&request.last_segment()).next().ok_or_else(no_transaction)?;
    done("Verification successful", transaction(&desk.book, payment))
}

fn fetch_transaction(desk: &mut Desk, request: &Request) -> Answer {
    let payment = request.id_in_path().and_then(|id| desk.book.payments.get(&id)).ok_or_else(no_transaction)?;
    done("Transaction retrieved", transaction(&desk.book, payment))
}

fn list_transactions(desk: &mut Desk, request: &Request) -> Answer {
    let listing = match request.query.get("status") {
        None => Listing::All,
        Some("success") => Listing::Succeeded,
        Some("failed") => Listing::Failed,
        Some(_) => return Err(invalid("The sandbox filters by success and failed only")),
    };
    let book = &desk.book;
    let places = book.listed(listing, &period(request)?);
    let row = |(_, id): &(i64, Id)| transaction(book, &book.payments[id]);
    if request.query.get("use_cursor") != Some("true") {
        return paged(request, places, row);
    }
    let last = request.query.get("next").map(|cursor| {
        let id = number_in(cursor).filter(|id| book.payments.contains_key(id));
        id.map(|id| crate::providers::book::place(&book.payments[&id])).ok_or_else(|| invalid("Invalid cursor"))
    });
    let places = last.transpose()?.map_or(places, |last| &places[..places.partition_point(|place| *place <= last)]);
    let page = Page { index: 0, ..page(request) };
    let next = places.iter().rev().nth(page.size).map(|(_, id)| format!("cursor-{id}"));
    let rows: Vec<_> = page.of(places).map(row).collect();
    let meta = json!({"next": next, "previous": null, "perPage": page.size});
    Ok(Reply::ok(json!({"status": true, "message": "Transactions retrieved", "data": rows, "meta": meta})))
}

fn create_recipient(desk: &mut Desk, request: &Request) -> Answer {
    let body = request.json();
    required(&body, "type", invalid)?;
    required(&body, "name", invalid)?;
    let new = recipient(&body, ["bank_code", "account_number", "name"]);
    let new = new.ok_or_else(|| error(400, "invalid_bank_code", "Cannot resolve account"))?;
    let number = recipient_number(desk, &new).unwrap_or_else(|| {
        desk.recipients.push(new);
        desk.recipients.len() - 1
    });
    let created = done("Transfer recipient created successfully", recipient_object(desk, number))?;
    Ok(Reply { status: 201, ..created })
}

fn create_transfer(desk: &mut Desk, request: &Request) -> Answer {
    let body = request.json();
    required(&body, "source", invalid)?;
    let currency = body["currency"].as_str().unwrap_or("NGN");
    let amount = amount_in(&body, currency)?;
    let reference = body["reference"].as_str().map_or_else(secrets::random, str::to_owned);
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte);
    if !(16..=50).contains(&reference.len()) || !reference.bytes().all(is_allowed) {
        return Err(invalid("Invalid reference"));
    }
    let number = body["recipient"].as_str().and_then(|code| code.strip_prefix("RCP_")?.parse::<usize>().ok());
    let recipient = number.and_then(|number| desk.recipients.get(number)).cloned();
    let recipient =
        recipient.ok_or_else(|| error(400, "invalid_transfer_recipient", "Recipient specified is invalid"))?;
    if desk.book.transfer_for(&reference).is_some() {
        return Err(error(400, "duplicate_transfer_reference", "Duplicate Transfer Reference"));
    }
    let id = desk.book.start_transfer(&reference, amount, currency, recipient);
    done("Transfer has been queued", with(transfer(desk, &desk.book.transfers[&id]), json!({"recipient": number})))
}

fn fetch_transfer(desk: &mut Desk, request: &Request) -> Answer {
    let name = request.last_segment();
    let found = match request.segments()[1] {
        "verify" => desk.book.transfer_for(&name),
        _ => number_in(&name).and_then(|id| desk.book.transfers.get(&id)),
    };
    done("Transfer retrieved", transfer(desk, found.ok_or_else(|| error(404, "not_found", "Transfer not found"))?))
}

fn create_refund(desk: &mut Desk, request: &Request) -> Answer {
    let body = request.json();
    let name = text_of(&body["transaction"]).ok_or_else(|| invalid("transaction is required"))?;
    let by_id = name.parse().ok().and_then(|id| desk.book.payments.get(&id));
    let payment = by_id.or_else(|| desk.book.payments_for(&name).next()).ok_or_else(no_transaction)?;
    let amount = if body["amount"].is_null() { payment.charged() } else { amount_in(&body, &payment.currency)? };
    let payment = payment.id;
    let id =
        desk.book.start_refund(payment, amount, body["merchant_note"].as_str()).map_err(|refusal| match refusal {
            Refusal::MoreThanIsLeft { left: 0 } => {
                error(400, "transaction_reversed", "Transaction has been fully reversed")
            }
            other => invalid(&format!("Cannot refund: {other}")),
        })?;
    let book = &desk.book;
    let nested = json!({"transaction": transaction(book, &book.payments[&payment])});
    done("Refund has been queued for processing", with(refund(book, &book.refunds[&id]), nested))
}

fn fetch_refund(desk: &mut Desk, request: &Request) -> Answer {
    let book = &desk.book;
    let found = request.id_in_path().and_then(|id| refund_row(book, id));
    done("Refund retrieved", found.ok_or_else(|| error(404, "not_found", "Refund not found"))?)
}

fn list_refunds(desk: &mut Desk, request: &Request) -> Answer {
    let (book, period) = (&desk.book, period(request)?);
    let refunds = book.refunds.values().map(|refund| (refund.id, refund.payment, refund.created_at));
    let lost = book.disputes.values().filter(|dispute| dispute.status == DisputeStatus::Lost);
    let rows = refunds.chain(lost.map(|dispute| (dispute.id, dispute.payment, dispute.created_at)));
    let wanted = rows.filter(|(_, payment, at)| concerns(request, *payment) && period.contains(&millis(*at)));
    paged(request, &wanted.collect::<Vec<_>>(), |(id, ..)| refund_row(book, *id).into())
}

fn fetch_dispute(desk: &mut Desk, request: &Request) -> Answer {
    let found = request.id_in_path().and_then(|id| desk.book.disputes.get(&id));
    done("Dispute retrieved", dispute(&desk.book, found.ok_or_else(|| error(404, "not_found", "Dispute not found"))?))
}

fn list_disputes(desk: &mut Desk, request: &Request) -> Answer {
    let (book, period) = (&desk.book, period(request)?);
    let is_wanted = |row: &&Dispute| concerns(request, row.payment) && period.contains(&millis(row.created_at));
    paged(request, &book.disputes.values().filter(is_wanted).collect::<Vec<_>>(), |row| dispute(book, row))
}

fn list_settlements(desk: &mut Desk, request: &Request) -> Answer {
    let period = period(request)?;
    let batches: Vec<_> = desk.book.settlements.values().filter(|batch| period.contains(&millis(batch.at))).collect();
    paged(request, &batches, |batch| {
        let (scale, deductions) = (scale(&batch.currency), batch.refunded + batch.charged_back);
        json!({
            "id": batch.id, "domain": desk.keys.mode, "status": "success", "currency": batch.currency,
            "integration": INTEGRATION, "total_processed": batch.gross * scale, "total_fees": batch.fees * scale,
            "total_amount": (batch.gross - batch.fees) * scale, "effective_amount": batch.net() * scale,
            "deductions": (deductions > 0).then_some(deductions * scale), "settlement_date": iso(batch.at),
            "settled_by": null, "createdAt": iso(batch.at), "updatedAt": iso(batch.at),
        })
    })
}

fn settlement_lines(desk: &mut Desk, request: &Request) -> Answer {
    let book = &desk.book;
    let batch = request.id_in_path().and_then(|id| book.settlements.get(&id));
    let batch = batch.ok_or_else(|| error(404, "not_found", "Settlement not found"))?;
    paged(request, &batch.payments, |id| transaction(book, &book.payments[id]))
}

fn transaction(book: &Book, payment: &Payment) -> Value {
    let is_charged_back = book.dispute_of(payment).is_some_and(|dispute| dispute.status == DisputeStatus::Lost);
    // Even a partial refund changes the status, so the status alone never says how much went back.
    let status = match payment.status {
        PaymentStatus::Unpaid => "abandoned",
        PaymentStatus::Failed => "failed",
        PaymentStatus::Reversed => "reversed",
        PaymentStatus::Succeeded if book.refunded(payment, RefundStatus::Pending) > 0 => "reversal-pending",
        PaymentStatus::Succeeded if is_charged_back || book.refunded(payment, RefundStatus::Completed) > 0 => {
            "reversed"
        }
        PaymentStatus::Succeeded => "success",
    };
    let metadata = match payment.id % 4 {
        0 => json!({"referrer": "https://shop.example/basket"}),
        1 => json!(""),
        2 => json!(0),
        _ => Value::Null,
    };
    let scale = scale(&payment.currency);
    json!({
        "id": payment.id, "domain": payment.mode, "status": status, "reference": payment.reference,
        "amount": payment.charged() * scale, "requested_amount": payment.asked() * scale,
        "fees": payment.paid_at.map(|_| payment.fee * scale), "currency": payment.currency, "channel": "card",
        "paid_at": payment.paid_at.map(iso), "paidAt": payment.paid_at.map(iso),
        "created_at": iso(payment.created_at), "createdAt": iso(payment.created_at), "metadata": metadata,
        "customer": {"email": PAYER_EMAIL}, "authorization": {"authorization_code": format!("AUTH_{:x}", payment.id)},
    })
}

fn refund(book: &Book, refund: &Refund) -> Value {
    let payment = &book.payments[&refund.payment];
    let default_note = format!("Refund for transaction {}", payment.reference);
    json!({
        "id": refund.id, "integration": INTEGRATION, "domain": payment.mode, "transaction": payment.id,
        "dispute": null, "amount": refund.amount * scale(&payment.currency), "currency": payment.currency,
        "status": refund_status(refund.status), "merchant_note": refund.note.as_ref().unwrap_or(&default_note),
        "customer_note": default_note, "createdAt": iso(refund.created_at),
    })
}

/// A lost dispute is listed among the refunds too, pointing at itself.
fn refund_row(book: &Book, id: Id) -> Option<Value> {
    let Some(lost) = book.disputes.get(&id).filter(|dispute| dispute.status == DisputeStatus::Lost) else {
        return book.refunds.get(&id).map(|row| refund(book, row));
    };
    let Dispute { payment, amount, created_at, settlement, .. } = *lost;
    let (status, echoed) = (RefundStatus::Completed, BTreeMap::new());
    let row = Refund { id, payment, amount, status, note: None, created_at, settlement, echoed };
    Some(with(refund(book, &row), json!({"dispute": id})))
}

fn refund_event(book: &Book, refund: &Refund) -> Value {
    let payment = &book.payments[&refund.payment];
    let amount = refund.amount * scale(&payment.currency);
    json!({
        "status": refund_status(refund.status), "transaction_reference": payment.reference,
        "refund_reference": (refund.status != RefundStatus::Pending).then(|| format!("9{}", refund.id)),
        "amount": if refund.status == RefundStatus::Failed { json!(amount) } else { json!(amount.to_string()) },
        "currency": payment.currency, "customer": {"email": PAYER_EMAIL}, "integration": INTEGRATION,
        "domain": payment.mode,
    })
}

fn dispute(book: &Book, dispute: &Dispute) -> Value {
    let payment = &book.payments[&dispute.payment];
    let (status, resolution) = match dispute.status {
        DisputeStatus::Open => ("awaiting-merchant-feedback", None),
        DisputeStatus::Won => ("resolved", Some("declined")),
        DisputeStatus::Lost => ("resolved", Some("merchant-accepted")),
    };
    json!({
        "id": dispute.id, "refund_amount": dispute.amount * scale(&payment.currency), "currency": payment.currency,
        "status": status, "resolution": resolution, "domain": payment.mode, "category": "chargeback",
        "transaction": transaction(book, payment), "transaction_reference": null,
        "dueAt": iso(dispute.created_at + time::Duration::DAY), "created_at": iso(dispute.created_at),
    })
}

fn transfer(desk: &Desk, transfer: &Transfer) -> Value {
    let scale = scale(&transfer.currency);
    json!({
        "id": transfer.id, "domain": desk.keys.mode, "status": transfer_status(transfer.status),
        "amount": transfer.amount * scale, "fee_charged": transfer.fee * scale, "currency": transfer.currency,
        "reference": transfer.reference, "transfer_code": format!("TRF_{}", transfer.id), "source": "balance",
        "integration": {"id": INTEGRATION, "is_live": true}, "createdAt": iso(transfer.created_at),
        "recipient": recipient_number(desk, &transfer.recipient).map(|number| recipient_object(desk, number)),
    })
}

fn recipient_number(desk: &Desk, wanted: &Recipient) -> Option<usize> {
    let is_same =
        |known: &Recipient| known.account_number == wanted.account_number && known.bank_code == wanted.bank_code;
    desk.recipients.iter().position(is_same)
}

fn recipient_object(desk: &Desk, number: usize) -> Value {
    let Recipient { bank_code, account_number, name } = &desk.recipients[number];
    json!({
        "id": number, "recipient_code": format!("RCP_{number}"), "type": "nuban", "active": true, "name": name,
        "details": {"account_number": account_number, "account_name": name, "bank_code": bank_code},
    })
}

fn refund_status(status: RefundStatus) -> &'static str {
    match status {
        RefundStatus::Pending => "pending",
        RefundStatus::Completed => "processed",
        RefundStatus::Failed => "failed",
    }
}

fn transfer_status(status: TransferStatus) -> &'static str {
    match status {
        TransferStatus::Pending => "pending",
        TransferStatus::Succeeded => "success",
        TransferStatus::Failed => "failed",
        TransferStatus::Reversed => "reversed",
    }
}

/// Paystack multiplies XOF by 100, though it has no minor unit.
fn scale(currency: &str) -> i64 {
    if currency == "XOF" { 100 } else { 1 }
}

fn amount_in(body: &Value, currency: &str) -> Result<i64, Reply> {
    let amount = text_of(&body["amount"]).and_then(|text| unscaled(&text, scale(currency)));
    amount.ok_or_else(|| error(400, "invalid_amount", "Invalid Amount Sent"))
}

/// The `transaction` filter takes a numeric id. A reference matches nothing, and is no error.
fn concerns(request: &Request, payment: Id) -> bool {
    request.query.get("transaction").is_none_or(|wanted| wanted == payment.to_string())
}

fn period(request: &Request) -> Result<Period, Reply> {
    request.query.period().ok_or_else(|| invalid("from and to must be dates"))
}

fn page(request: &Request) -> Page {
    let size = request.query.number("perPage").or(request.query.number("per_page")).unwrap_or(DEFAULT_PAGE_SIZE);
    Page { index: request.query.number("page").unwrap_or(1_usize).saturating_sub(1), size: size.clamp(1, LARGEST_PAGE) }
}

fn paged<T>(request: &Request, rows: &[T], row: impl Fn(&T) -> Value) -> Answer {
    let page = page(request);
    let data: Vec<_> = page.of(rows).map(row).collect();
    let meta =
        json!({"total": rows.len(), "perPage": page.size, "page": page.index + 1, "pageCount": page.count(rows.len())});
    Ok(Reply::ok(json!({"status": true, "message": "Retrieved", "data": data, "meta": meta})))
}

fn done(message: &str, data: Value) -> Answer {
    Ok(Reply::ok(json!({"status": true, "message": message, "data": data})))
}

fn error(status: u16, code: &str, message: &str) -> Reply {
    Reply { status, body: json!({"status": false, "message": message, "type": "validation_error", "code": code}) }
}

fn invalid(message: &str) -> Reply {
    error(400, "invalid_params", message)
}

fn no_transaction() -> Reply {
    error(400, "transaction_not_found", "Transaction reference not found.")
}

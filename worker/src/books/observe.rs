//! Tells the metrics and the current span what a transaction did.

use paidonce_shared::telemetry::{
    metrics::{METRICS, label},
    trace,
};

use crate::rules::{Effects, Entry};

pub(super) fn committed(effects: &Effects) {
    let credits: Vec<&Entry> = effects.entries.iter().filter(|entry| entry.is_sale()).collect();
    for run in credits.chunk_by(|a, b| a.merchant == b.merchant) {
        METRICS.credits.add(run.len() as u64, &[label("merchant", &run[0].merchant)]);
    }
    METRICS.repeated_reports.add(effects.repeated_reports, &[]);
    let payments = effects.new_payments.iter().chain(&effects.changed_payments);
    trace::note_names("paidonce.references", payments.filter_map(|payment| payment.reference.as_deref()));
}

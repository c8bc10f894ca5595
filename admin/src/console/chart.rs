//! Payments and absorbed duplicates over time, as SVG that stretches to any width.

use maud::{Html, html};

use crate::triage::{
    clock::day,
    counted, grouped,
    overview::{Activity, Span},
};

/// In pixels. Widths are shares of the whole, so that text keeps its size on a phone.
const TOP: i64 = 18;
const HEIGHT: i64 = 160;
const LABEL_EVERY: usize = 6;

pub fn chart(periods: &[Activity], span: Span) -> Html {
    let top = round_up(periods.iter().map(|period| period.payments.max(period.duplicates)).max().unwrap_or(0));
    // In hundredths of a period's width, leaving room on the left for the scale.
    let across = |hundredths: usize| {
        format!("{}.{:02}%", hundredths * 90 / periods.len() / 100, hundredths * 90 / periods.len() % 100)
    };
    let at = |index: usize, hundredths: usize| across(periods.len() * 100 / 9 + index * 100 + hundredths);
    let bar = |index, offset, class, count: i64| {
        let height = (count * HEIGHT / top).max(count.min(1) * 2);
        html! { rect class=(class) x=(at(index, offset)) width=(across(36)) y=(TOP + HEIGHT - height) height=(height) rx="2" {} }
    };
    let total = |count: fn(&Activity) -> i64| periods.iter().map(count).sum::<i64>();
    let (payments, duplicates) = (total(|period| period.payments), total(|period| period.duplicates));
    html! {
        p.legend {
            span.payments { (counted(payments, "payment")) }
            span.duplicates { (counted(duplicates, "duplicate")) " absorbed" }
        }
        svg.chart role="img" aria-label="Payments and duplicates in each period" width="100%" height=(TOP + HEIGHT + 24) {
            @for halves in 0..=2 {
                @let y = TOP + HEIGHT - halves * HEIGHT / 2;
                line x1="0" x2="100%" y1=(y) y2=(y) {}
                text x="0" y=(y - 5) { (grouped(top * halves / 2)) }
            }
            @for (index, period) in periods.iter().enumerate() {
                g {
                    title { (name(period, span)) ": " (counted(period.payments, "payment")) ", " (counted(period.duplicates, "duplicate")) }
                    (bar(index, 10, "payments", period.payments))
                    (bar(index, 50, "duplicates", period.duplicates))
                }
                @if index % LABEL_EVERY == LABEL_EVERY - 1 {
                    text x=(at(index, 90)) y=(TOP + HEIGHT + 18) text-anchor="end" { (name(period, span)) }
                }
            }
        }
    }
}

fn name(period: &Activity, span: Span) -> String {
    match span {
        Span::Day => format!("{:02}:00", period.starts_at.hour()),
        Span::Month => day(period.starts_at).rsplit_once(' ').map_or_default(|(day, _year)| day.into()),
    }
}

/// A round number that the scale can end on, and that halves evenly.
fn round_up(highest: i64) -> i64 {
    let step = 2 * 10_i64.pow((highest / 2).max(1).ilog10());
    (highest.max(1) + step - 1) / step * step
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_scale_ends_on_a_round_number_at_or_above_the_highest_bar() {
        assert_eq!([0, 1, 7, 19, 29, 200, 201, 41_667].map(super::round_up), [2, 2, 8, 20, 40, 200, 400, 60_000]);
    }
}

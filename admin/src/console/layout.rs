//! The frame around every page.

use maud::{DOCTYPE, Html, html};
use paidonce_shared::config::Scope;

use super::Session;

/// The menu: each section's path, its name, and the scope that it needs.
pub const SECTIONS: &[(&str, &str, Scope)] = &[
    ("/", "Overview", Scope::Read),
    ("/exceptions", "Exceptions", Scope::Read),
    ("/dead-letters", "Dead letters", Scope::Read),
    ("/unfulfilled", "Unfulfilled", Scope::Read),
    ("/payouts", "Payouts", Scope::Read),
    ("/balances", "Balances", Scope::Read),
    ("/reports", "Reports", Scope::Read),
    ("/settlements", "Settlements", Scope::Triage),
    ("/audit-trail", "Audit trail", Scope::Triage),
];

impl Session {
    /// A whole page with `title` as its heading. `section` is the path of the menu's entry that it belongs to.
    pub fn page(&self, section: &str, title: &str, content: Html) -> Html {
        document(
            title,
            html! {
                body.shell {
                    a.skip href="#content" { "Skip to the content" }
                    aside {
                        a.brand href="/" { (brand()) }
                        nav aria-label="Sections" {
                            @for (path, name, _) in SECTIONS.iter().filter(|(.., scope)| self.has(*scope)) {
                                a href=(path) aria-current=[(*path == section).then_some("page")] { (name) }
                            }
                        }
                        form.who method="post" action="/sign-out" {
                            (self.token_field())
                            span { strong { (self.name) } span.merchant { " at " (self.merchant) } }
                            button { "Sign out" }
                        }
                    }
                    div.sheet {
                        form.search role="search" action="/search" {
                            input #search type="search" name="q" required aria-label="Find a payment" aria-keyshortcuts="/"
                                placeholder="Order, reference, provider id, payout key or email";
                            button { "Explain" }
                        }
                        main #content {
                            h1 { (title) }
                            (content)
                        }
                        footer { "Times are in " (self.clock.zone_name()) "." }
                    }
                }
            },
        )
    }
}

/// A page with no menu, for someone who may not be signed in.
pub fn bare(title: &str, content: Html) -> Html {
    document(title, html! { body.bare { div.brand { (brand()) } main.card { (content) } } })
}

fn brand() -> Html {
    html! { img src="/assets/icon.svg" alt="" width="28" height="28"; "Paidonce" }
}

fn document(title: &str, body: Html) -> Html {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Paidonce" }
                link rel="icon" href="/assets/icon.svg";
                link rel="stylesheet" href="/assets/console.css";
                script type="module" src="/assets/console.js" {}
            }
            (body)
        }
    }
}

//! The buttons on a card, and the orders that wait there.

use maud::{Markup, html};

use super::actions::{Action, Offer, can_be_stopped, is_down};
use super::orders::{Button, LIMITS, Order, Wait};
use crate::code::Code;
use crate::report::{Kind, SessionView};
use crate::text::rounded;

/// The actions that would help, of which the best is the card's main button.
pub(super) fn offers(session: &SessionView, orders: &[&Order]) -> Markup {
    html! {
        @if let Some(best) = session.actions.first() {
            p.effect data-key="effect" { (best.effect) }
            div.offers data-key="offers" {
                @for action in &session.actions {
                    @let (offer, is_best) = (Offer::text(session, action), action == best);
                    // The card gives only the best one's effect, so the others give theirs when
                    // pressed.
                    @let asks = !is_best || !action.loses.is_empty();
                    button.primary[is_best] type="button" data-key=(offer) data-offer=(offer) data-confirm=[asks.then_some(&action.effect)]
                        aria-disabled=[is_under_way(Button::Offer(action.action), orders)] { (action.label) }
                }
            }
        } @else if let Some(action) = obvious_command(session) {
            div.offers data-key="obvious" { (command(action, session, orders)) }
        }
    }
}

/// Every command that applies to the session as it is.
pub(super) fn commands(session: &SessionView, orders: &[&Order]) -> Markup {
    let (is_down, is_stopped) = (is_down(session), session.reason == Code::Stopped);
    let has_pane = session.pane.is_some() && !is_down;
    let can_pause = !session.paused && !is_stopped && (has_pane || session.kept);
    let can_start = session.kept && (is_down || session.reason == Code::WrongConversation);
    let actions = [
        (Action::Rearm, has_pane && session.kind != Kind::Server),
        (Action::Pause, can_pause),
        (Action::Unpause, session.paused),
        (Action::Keep, !session.kept && !is_down),
        (Action::Start, can_start),
        (Action::Restart, session.kept && !is_down),
        (Action::Stop, can_be_stopped(session)),
        (Action::Remove, session.kept),
    ];
    html! {
        @for (action, _) in actions.into_iter().filter(|&(_, is_shown)| is_shown) {
            (command(action, session, orders))
        }
    }
}

/// The command that a status with no actions calls for, which saves looking for it among the rest.
fn obvious_command(session: &SessionView) -> Option<Action> {
    match session.reason {
        Code::Stopped | Code::WrongConversation => Some(Action::Start),
        Code::Paused => Some(Action::Unpause),
        Code::Cooldown => Some(Action::Rearm),
        Code::Duplicate => Some(Action::Stop),
        Code::Damaged => Some(Action::Remove),
        _ => None,
    }
}

fn command(action: Action, session: &SessionView, orders: &[&Order]) -> Markup {
    html! {
        button type="button" data-key=(action) data-action=(action) data-confirm=[consequence(action, session)]
            aria-disabled=[is_under_way(Button::Command(action), orders)] { (action.label()) }
    }
}

pub(super) fn waiting(orders: &[&Order]) -> Markup {
    html! {
        @for Order { ticket, purpose, .. } in orders.iter().filter(|order| order.purpose.wait != Wait::Brief) {
            div.waiting data-key=(ticket) {
                p {
                    strong { (purpose.label) " is waiting. " }
                    @if purpose.wait == Wait::Attended {
                        "It ends if you leave this page, or after " (rounded(LIMITS.total)) "."
                    } @else {
                        "You can close this page."
                    }
                }
                button type="button" data-cancel=(ticket) { "Cancel" }
            }
        }
    }
}

/// A button that was `disabled` instead would lose the focus.
fn is_under_way(button: Button, orders: &[&Order]) -> Option<&'static str> {
    let is_it = |order: &&Order| order.purpose.button == button;
    orders.iter().any(is_it).then_some("true")
}

/// The warning that the owner must confirm before an action, if the action needs one.
fn consequence(action: Action, session: &SessionView) -> Option<&'static str> {
    let is_server = session.kind == Kind::Server;
    Some(match action {
        Action::Stop | Action::Remove if is_server => {
            "The server ends now, and so do all of its sessions, with any turn that they are in."
        }
        Action::Restart if is_server => {
            "It starts again once none of its sessions is in a turn. Leaving this page first withdraws it."
        }
        Action::Stop => "Its process ends now, with any turn or draft. The conversation is kept.",
        Action::Restart => {
            "It ends once it is free, and resumes the same conversation. Leaving this page first withdraws it."
        }
        Action::Remove => {
            "If it is running, it ends now, with any turn or draft. panekeep forgets it, and Claude Code still has the conversation."
        }
        Action::Rearm if session.link.is_on() => {
            "Its link is on, so it is disconnected first. That archives it on your phone, and the new link has another address."
        }
        _ => return None,
    })
}

//! Turns the owner's request into an order for one session, or refuses it.

use std::path::PathBuf;
use std::time::Duration;

use super::adoption::Adoptions;
use super::context::Context;
use super::orders::{Change, Order};
use super::removal::Removal;
use super::revival::Revival;
use super::session::Session;
use super::sessions::Sessions;
use super::terminal::Terminal;
use super::{
    ClientId, Command, Content, Creation, Hold, Incidents, Losses, MessageId, Occurrence, Offer,
    OrderKind, Pause, Reason, Record, Refusal, Remedy, Reply, Request, Restart, SessionId, Spec,
    Status, Summary, summarize,
};

/// Who asks, and how.
#[derive(Clone)]
pub(super) struct Caller {
    pub client: ClientId,
    pub sockets: Vec<PathBuf>,
    pub dry_run: bool,
    pub ancestors: Vec<u32>,
    waited: Duration,
}

pub(super) fn handle(
    client: ClientId,
    request: Request,
    sessions: &mut Sessions,
    adoptions: &mut Adoptions,
    incidents: &Incidents,
    context: &mut Context,
) {
    let Request {
        command,
        sockets,
        dry_run,
        ancestors,
        waited,
    } = request;
    let caller = &Caller {
        client,
        sockets,
        dry_run,
        ancestors,
        waited,
    };
    sessions.refresh_names();
    let result = match command {
        Command::Rearm { target } => rearm(&target, false, caller, sessions, context),
        Command::Pause { target, duration } => {
            let pause = Pause {
                until: duration.map(|duration| context.now + duration),
            };
            set_pause(&target, Some(pause), caller, sessions, context)
        }
        Command::Unpause { target } => set_pause(&target, None, caller, sessions, context),
        Command::Send { target, content } => send(&target, content, caller, sessions, context),
        Command::Continue { target } => carry_on(&target, caller, sessions, context),
        Command::Create(creation) => create(*creation, caller, sessions, context),
        Command::Keep { target, changes } => {
            adoptions.keep(target, Change::Keep(*changes), caller, sessions, context)
        }
        Command::Edit { target, changes } => {
            offer(&target, Change::Edit(*changes), caller, sessions, context)
        }
        Command::Start {
            target,
            environment,
        } => offer(
            &target,
            Change::Start(environment),
            caller,
            sessions,
            context,
        ),
        Command::Stop { target, at_once } => {
            offer(&target, Change::Stop { at_once }, caller, sessions, context)
        }
        Command::Restart { target, at_once } => {
            let restart = if at_once {
                Restart::AtOnce
            } else {
                Restart::WhenFree
            };
            offer(&target, Change::Restart(restart), caller, sessions, context)
        }
        Command::Remove {
            target,
            only_if_empty,
        } => remove(&target, only_if_empty, caller, sessions, context),
        Command::Act {
            target,
            remedy,
            loses,
        } => {
            let accepted = Offer {
                remedy,
                loses: Losses::from_iter(loses),
            };
            find_by_id(&target, caller, sessions, context)
                .map(|session| incidents.judge(session.summary(context)))
                .and_then(|session| act(session, accepted, caller, sessions, adoptions, context))
        }
    };
    if let Err(refusal) = result {
        context.refuse(client, refusal);
    }
}

/// A name can pass to another session, so a button that was sent to a phone has the id.
fn find_by_id<'a>(
    target: &str,
    caller: &Caller,
    sessions: &'a Sessions,
    context: &Context,
) -> Result<&'a Session, Refusal> {
    match SessionId::try_from(target.to_owned()) {
        Ok(id) if id.to_string() == target => sessions.get(id).ok_or(Refusal::Ended),
        _ => find(target, caller, sessions, context),
    }
}

/// Gives the order that the same command would, if what the owner has accepted is still on offer.
fn act(
    session: Summary,
    Offer { remedy, loses }: Offer,
    caller: &Caller,
    sessions: &mut Sessions,
    adoptions: &mut Adoptions,
    context: &mut Context,
) -> Result<(), Refusal> {
    if !session
        .offers
        .iter()
        .any(|offer| offer.remedy == remedy && loses.covers(offer.loses))
    {
        return Err(Refusal::Outdated(session.into()));
    }
    let (name, restart) = (&session.name, Change::Restart(Restart::Losing(loses)));
    match remedy {
        Remedy::Rearm => rearm(name, true, caller, sessions, context),
        Remedy::Continue => carry_on(name, caller, sessions, context),
        Remedy::Start => offer(name, Change::Start(None), caller, sessions, context),
        Remedy::Pause => {
            let until = Some(context.now + Remedy::PAUSE);
            set_pause(name, Some(Pause { until }), caller, sessions, context)
        }
        Remedy::Restart | Remedy::Reconnect => {
            adoptions.keep(Some(name.clone()), restart, caller, sessions, context)
        }
    }
}

/// Gives an order to a kept session. It takes effect once the record has shown that it can be
/// written.
pub(super) fn offer(
    target: &str,
    change: Change,
    caller: &Caller,
    sessions: &mut Sessions,
    context: &mut Context,
) -> Result<(), Refusal> {
    let session = find_kept(target, caller, sessions, context)?;
    let Some(revival) = &session.revival else {
        return Err(Refusal::Damaged {
            name: session.name.clone(),
            error: session.damage.clone().unwrap_or_default(),
        });
    };
    check_changes(&change, session.id, &revival.file.record.spec, sessions)?;
    let is_own_turn =
        matches!(change, Change::Restart(_)) && revival.has_process_among(&caller.ancestors);
    // A worker that stops its own server would wait for its own turn.
    let change = match change {
        Change::Stop { .. } if revival.has_process_among(&caller.ancestors) => {
            Change::Stop { at_once: true }
        }
        change => change,
    };
    let order = Order::offered(caller.client, change, is_own_turn);
    if caller.dry_run {
        return would_order(order.kind(), session, caller, context);
    }
    give(session.id, sessions, context, |session, _| {
        session.orders.push(order);
        if let Some(revival) = &mut session.revival {
            revival.file.saver.touch();
        }
    })
}

/// Refuses changes that do not suit this session, or would give it the name of another.
pub(super) fn check_changes(
    change: &Change,
    session: SessionId,
    spec: &Spec,
    sessions: &Sessions,
) -> Result<(), Refusal> {
    let Some(changes) = change.changes() else {
        return Ok(());
    };
    match changes.name.clone() {
        Some(name) if sessions.is_name_taken(&name, Some(session)) => {
            Err(Refusal::NameTaken { name })
        }
        _ => changes
            .misfit(spec)
            .map(Refusal::Misfit)
            .map_or(Ok(()), Err),
    }
}

fn would_order(
    kind: OrderKind,
    session: &Session,
    caller: &Caller,
    context: &mut Context,
) -> Result<(), Refusal> {
    let reply = Reply::done(
        &session.summary(context),
        Occurrence::WouldOrder(kind),
        true,
    );
    context.reply(caller.client, reply);
    Ok(())
}

fn give(
    id: SessionId,
    sessions: &mut Sessions,
    context: &mut Context,
    order: impl FnOnce(&mut Session, &mut Context),
) -> Result<(), Refusal> {
    sessions.with(id, context, |session, context| {
        order(session, context);
        session.step(false, context);
    });
    Ok(())
}

fn find<'a>(
    target: &str,
    caller: &Caller,
    sessions: &'a Sessions,
    context: &Context,
) -> Result<&'a Session, Refusal> {
    sessions.resolve(target, &caller.sockets, context)
}

fn find_kept<'a>(
    target: &str,
    caller: &Caller,
    sessions: &'a Sessions,
    context: &Context,
) -> Result<&'a Session, Refusal> {
    match find(target, caller, sessions, context) {
        Ok(session) if session.is_kept() => Ok(session),
        Ok(_) => Err(Refusal::NotKept {
            target: target.into(),
        }),
        Err(_) => {
            let mut known: Vec<String> = sessions
                .revivals()
                .map(|revival| revival.file.name.clone())
                .collect();
            known.sort();
            Err(Refusal::NoSuchKept {
                target: target.into(),
                known,
            })
        }
    }
}

fn terminal_of<'a>(session: &'a Session, context: &Context) -> Result<&'a Terminal, Refusal> {
    session
        .placement
        .terminal()
        .ok_or_else(|| Refusal::NoPane(session.summary(context).into()))
}

/// With `outwaits_work`, a turn or an agent delays it and does not have it refused.
fn rearm(
    target: &str,
    outwaits_work: bool,
    caller: &Caller,
    sessions: &mut Sessions,
    context: &mut Context,
) -> Result<(), Refusal> {
    let session = find(target, caller, sessions, context)?;
    let terminal = terminal_of(session, context)?;
    if caller.dry_run && !terminal.seen.is_server {
        let reason = terminal.preview_rearm(context);
        let succeeded = !matches!(reason, Reason::Held(hold) if hold.until().is_none());
        let what = Occurrence::Became(Status::Link(reason));
        context.reply(
            caller.client,
            Reply::done(&session.summary(context), what, succeeded),
        );
        return Ok(());
    }
    terminal.refusal(context).map_or(Ok(()), Err)?;
    give(session.id, sessions, context, |session, context| {
        let is_repeated = session.orders.has(OrderKind::Rearm);
        session
            .orders
            .push(Order::given(Some(caller.client), OrderKind::Rearm));
        if let Some(terminal) = session.placement.terminal_mut() {
            terminal.policy.force(context.now);
            if outwaits_work {
                terminal.policy.outwait_work();
            }
            context.reply(caller.client, Reply::Accepted);
            if !is_repeated {
                terminal.announce_again();
            }
        }
    })
}

fn set_pause(
    target: &str,
    pause: Option<Pause>,
    caller: &Caller,
    sessions: &mut Sessions,
    context: &mut Context,
) -> Result<(), Refusal> {
    let session = find(target, caller, sessions, context)?;
    if let Some(error) = &session.damage {
        return Err(Refusal::Damaged {
            name: session.name.clone(),
            error: error.clone(),
        });
    }
    // The other watcher would not hear of a pause that this one took.
    if pause.is_some()
        && session
            .placement
            .terminal()
            .is_some_and(|it| it.seen.facts.pane.has_other_typist)
    {
        return Err(Refusal::Held(Hold::OtherTypist));
    }
    let paused = |Pause { until }| Occurrence::Became(Status::Link(Reason::Paused { until }));
    let what = pause.map_or(Occurrence::Unpaused, paused);
    if caller.dry_run {
        context.reply(
            caller.client,
            Reply::done(&session.summary(context), what, true),
        );
        return Ok(());
    }
    give(session.id, sessions, context, |session, context| {
        session.pause = pause;
        session
            .orders
            .push(Order::finished(caller.client, OrderKind::Pause, what));
        session
            .revival
            .as_mut()
            .map_or(&mut context.memories.saver, |revival| {
                &mut revival.file.saver
            })
            .touch();
        context.has_news = true;
    })
}

fn send(
    target: &str,
    content: Content,
    caller: &Caller,
    sessions: &mut Sessions,
    context: &mut Context,
) -> Result<(), Refusal> {
    let session = find(target, caller, sessions, context)?;
    let terminal = terminal_of(session, context)?;
    terminal.refusal(context).map_or(Ok(()), Err)?;
    let (client, summary) = (caller.client, session.summary(context));
    match (&content, terminal.message_hold(context)) {
        _ if !caller.waited.is_zero() => {}
        (Content::Keys(_), _) => context.reply(client, Reply::SendingKeys(summary.clone().into())),
        (_, Some(hold)) => context.reply(client, Reply::NotFree(hold)),
        (_, None) => {}
    }
    if caller.dry_run {
        return would_order(OrderKind::Send, session, caller, context);
    }
    // A session that waited for its own message would never be idle.
    let is_own_turn = caller.ancestors.contains(&terminal.seen.claude.id.pid);
    context.reply(
        client,
        if is_own_turn {
            Reply::done(&summary, Occurrence::Queued, true)
        } else {
            Reply::Accepted
        },
    );
    give(session.id, sessions, context, |session, context| {
        if !is_own_turn {
            session
                .orders
                .push(Order::given(Some(client), OrderKind::Send));
        }
        let expires_at = context.now
            + context
                .config
                .rules
                .send_expires_after
                .saturating_sub(caller.waited);
        if let Some(terminal) = session.placement.terminal_mut() {
            terminal
                .policy
                .send(MessageId::Client(client), content, expires_at, context.now);
        }
    })
}

fn carry_on(
    target: &str,
    caller: &Caller,
    sessions: &mut Sessions,
    context: &mut Context,
) -> Result<(), Refusal> {
    let session = find(target, caller, sessions, context)?;
    let terminal = terminal_of(session, context)?;
    terminal.refusal(context).map_or(Ok(()), Err)?;
    let (summary, halt) = (session.summary(context), summarize::halt(session));
    if halt.is_none_or(|halt| !summarize::is_continuable(session, halt)) {
        return Err(Refusal::CannotContinue(summary.into(), halt));
    }
    if let Some(hold) = terminal.message_hold(context) {
        context.reply(caller.client, Reply::NotFree(hold));
    }
    if caller.dry_run {
        return would_order(OrderKind::Continue, session, caller, context);
    }
    context.reply(caller.client, Reply::Accepted);
    give(session.id, sessions, context, |session, _| {
        session
            .orders
            .push(Order::given(Some(caller.client), OrderKind::Continue));
    })
}

fn create(
    creation: Creation,
    caller: &Caller,
    sessions: &mut Sessions,
    context: &mut Context,
) -> Result<(), Refusal> {
    let Creation {
        title,
        reuses,
        record,
        environment,
    } = creation;
    let in_folder = sessions.revivals().filter(|revival| {
        Some(&revival.file.record.spec.folder) == reuses.as_ref()
            && !revival.file.record.spec.is_server
    });
    if let Some(reused) =
        in_folder.min_by_key(|revival| (!revival.holds_conversation(), &revival.file.name))
    {
        return offer(
            &reused.file.name.clone(),
            Change::Start(None),
            caller,
            sessions,
            context,
        );
    }
    let name = sessions.free_name(&title, None, context);
    let record = Record {
        boot: context.config.boot.clone(),
        server: sessions.other_server(&name, None, context),
        ..record.map_err(Refusal::Failed)?
    };
    let socket = context.config.own_socket(record.server_name(&name));
    if socket.as_os_str().len() > context.config.longest_socket {
        return Err(Refusal::SocketTooLong(socket));
    }
    let id = sessions.free_id(format_args!(
        "{} {name} {:?}",
        context.config.boot, context.now
    ));
    let mut session = Session::new(id, name.clone());
    let revival = session
        .revival
        .insert(Revival::new(id, name, record, false, context));
    if caller.dry_run {
        return would_order(OrderKind::Start, &session, caller, context);
    }
    session.orders.push(match environment {
        Some(_) => Order::given(Some(caller.client), OrderKind::Start).with_advice(),
        None => Order::finished(
            caller.client,
            OrderKind::Keep,
            Occurrence::Kept { can_return: true },
        ),
    });
    revival.environment.offer(environment);
    context.reply(caller.client, Reply::Accepted);
    context.needs_review = true;
    sessions.insert(session);
    Ok(())
}

fn remove(
    target: &str,
    only_if_empty: bool,
    caller: &Caller,
    sessions: &mut Sessions,
    context: &mut Context,
) -> Result<(), Refusal> {
    let session = find_kept(target, caller, sessions, context)?;
    let is_busy = session.revival.as_ref().is_some_and(Revival::is_launching)
        || session
            .removal
            .as_ref()
            .is_some_and(|removal| !removal.is_like(caller.dry_run, only_if_empty));
    match (is_busy, only_if_empty) {
        (true, true) => {
            context.reply(caller.client, Reply::Skipped);
            Ok(())
        }
        (true, false) => Err(Refusal::Launching {
            name: session.name.clone(),
        }),
        (false, _) => give(
            session.id,
            sessions,
            context,
            |session, _| match &mut session.removal {
                Some(removal) => removal.clients.push(caller.client),
                none => *none = Some(Removal::new(caller.client, caller.dry_run, only_if_empty)),
            },
        ),
    }
}

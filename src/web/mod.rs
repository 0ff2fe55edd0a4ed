//! The page: a thin view of the watcher's snapshot and journal, and the same few requests that
//! commands send.

mod access;
mod actions;
mod buttons;
mod card;
mod files;
mod folders;
mod history;
mod machines;
mod markup;
mod metrics;
mod orders;
mod page;
mod refusal;
mod routes;
mod spans;
mod strip;
mod updates;

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::task::{JoinHandle, JoinSet, spawn_blocking, spawn_local};

use crate::daemon::{Ask, Page, Requester, Response};
use crate::remote::Machine;
use crate::report::{PageAddress, Snapshot};
use crate::store::{PageSettings, Paths};
use access::Access;
use history::History;
use machines::Machines;
use orders::Orders;
use page::Part;

const MAX_CONNECTIONS: usize = 64;
/// This limit applies to a request's headers, and again to its body.
const MAX_BYTES: usize = 16 << 10;
const PATIENCE: Duration = Duration::from_secs(10);

struct Server {
    port: u16,
    site: Arc<Site>,
    task: JoinHandle<()>,
}

struct Site {
    access: Access,
    watcher: Requester,
    /// The lock is tokio's, so that waiting for another request's read of the journal does not
    /// block the event loop.
    history: Arc<Mutex<History>>,
    orders: Orders,
    machines: Machines,
    /// Our own binary.
    program: PathBuf,
}

pub(crate) fn open(
    settings: &PageSettings,
    paths: &Paths,
    program: PathBuf,
    watcher: Requester,
) -> Result<Box<dyn Page>> {
    let port = settings.port.unwrap_or(0);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("cannot serve the page on port {port}; change `ui_port`"))?;
    listener.set_nonblocking(true)?;
    let (port, access) = (listener.local_addr()?.port(), Access::new(settings, paths)?);
    let site = Arc::new(Site {
        access,
        watcher,
        history: Arc::new(Mutex::new(History::new(paths))),
        orders: Orders::new(orders::LIMITS),
        machines: Machines::new(),
        program,
    });
    let task = spawn_local(accept(
        tokio::net::TcpListener::from_std(listener)?,
        routes::router(site.clone()),
    ));
    Ok(Box::new(Server { port, site, task }))
}

impl Page for Server {
    fn admit(&self, settings: &PageSettings) -> PageAddress {
        self.site
            .access
            .proxies
            .send_replace(settings.hosts.clone());
        self.site.machines.set_hosts(&settings.machines);
        PageAddress {
            port: self.port,
            key: self.site.access.key.clone(),
            hosts: settings.hosts.clone(),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
        self.site.orders.cancel(|_| true);
    }
}

/// This stands in for `axum::serve`, which cannot limit the connections or a header's size and
/// time, and whose connections would outlive the page.
async fn accept(listener: tokio::net::TcpListener, router: Router) {
    let mut connections = JoinSet::new();
    loop {
        let accepted = listener.accept().await;
        while connections.try_join_next().is_some() {}
        match accepted {
            Ok(_) if connections.len() >= MAX_CONNECTIONS => {}
            Ok((stream, _)) => {
                _ = stream.set_nodelay(true);
                let service = TowerToHyperService::new(router.clone());
                let mut http = http1::Builder::new();
                http.timer(TokioTimer::new())
                    .header_read_timeout(PATIENCE)
                    .max_buf_size(MAX_BYTES);
                connections.spawn_local(http.serve_connection(TokioIo::new(stream), service));
            }
            // The process is most likely out of descriptors, and trying again at once would not
            // free any.
            Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
        }
    }
}

impl Site {
    async fn snapshot(&self) -> Result<Snapshot> {
        let Some(Response::Snapshot(snapshot)) = self.watcher.ask(Ask::Glance).recv().await else {
            bail!("the watcher is stopping")
        };
        Ok(snapshot)
    }

    /// This machine's snapshot, with what is known of the others.
    async fn overview(&self) -> Result<Snapshot> {
        Ok(Machine::join(self.snapshot().await?, self.machines.known()))
    }

    async fn parts(&self, snapshot: &Snapshot) -> Result<Vec<Part>> {
        let history = self.history().await?;
        Ok(page::parts(snapshot, &history, &self.orders.waiting()))
    }

    /// Brings the history up to date on another thread, because a long journal or a slow disk would
    /// stall the watcher.
    async fn history(&self) -> Result<OwnedMutexGuard<History>> {
        let mut history = self.history.clone().lock_owned().await;
        let reading = spawn_blocking(move || {
            history.catch_up();
            history
        });
        Ok(reading.await?)
    }
}

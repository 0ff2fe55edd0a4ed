//! Accepts `CONNECT` for any host, and is itself the far end of the tunnel.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::Result;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;

use super::Service;
use crate::folder::Folder;

/// Each lab has a network to itself, so one port serves them all.
pub const PORT: u16 = 8118;
const HOSTS: [&str; 4] = [
    "*.anthropic.com",
    "claude.ai",
    "*.claude.ai",
    "*.claude.com",
];

pub struct Listener {
    socket: TcpListener,
    tls: TlsAcceptor,
    service: Arc<Service>,
}

impl Listener {
    pub async fn bind(folder: Folder) -> Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, PORT)).await?;
        Ok(Self {
            socket,
            tls: certify(&folder)?,
            service: Arc::new(Service::new(folder)?),
        })
    }

    pub async fn serve(self) -> Result<()> {
        loop {
            let (stream, _) = self.socket.accept().await?;
            stream.set_nodelay(true).ok();
            let (tls, service) = (self.tls.clone(), self.service.clone());
            let connect = service_fn(move |request| {
                tokio::spawn(tunnel(request, tls.clone(), service.clone()));
                async { Ok::<_, Infallible>(Response::new(String::new())) }
            });
            tokio::spawn(
                http1::Builder::new()
                    .serve_connection(TokioIo::new(stream), connect)
                    .with_upgrades(),
            );
        }
    }
}

async fn tunnel(connect: Request<Incoming>, tls: TlsAcceptor, service: Arc<Service>) -> Result<()> {
    let stream = tls
        .accept(TokioIo::new(hyper::upgrade::on(connect).await?))
        .await?;
    let answer = service_fn(|request| service.clone().answer(request));
    Ok(http1::Builder::new()
        .serve_connection(TokioIo::new(stream), answer)
        .await?)
}

/// Only programs in the lab trust the certificate, and its key never leaves this process.
fn certify(folder: &Folder) -> Result<TlsAcceptor> {
    let (key, mut params) = (
        KeyPair::generate()?,
        CertificateParams::new(HOSTS.map(String::from))?,
    );
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let certificate = params.self_signed(&key)?;
    std::fs::write(folder.path("cert.pem"), certificate.pem())?;
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum algorithms, but builds quickly and only serves loopback"
    )]
    let config = ServerConfig::builder()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.into()], key)?;
    Ok(Arc::new(config).into())
}

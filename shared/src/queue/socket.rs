//! Connects to RabbitMQ, and keeps a hold on the socket.
//!
//! The client closes a connection only once the broker agrees. A broker under an alarm never does, so each
//! connection that we gave up on would keep its socket and its thread for as long as the alarm lasts.

use std::{
    net::{Shutdown, TcpStream},
    os::fd::AsFd,
    sync::{Arc, OnceLock},
};

use lapin::{
    Connection, ConnectionProperties,
    runtime::default_runtime,
    tcp::{AMQPUriTcpExt, AsyncTcpStream, OwnedTLSConfig},
    uri::AMQPUri,
};

/// Dropping it ends the connection at once.
#[derive(Default)]
pub struct Socket(Arc<OnceLock<TcpStream>>);

impl Socket {
    pub async fn connect(&self, node: AMQPUri, tls: OwnedTLSConfig, name: String) -> lapin::Result<Connection> {
        let held = self.0.clone();
        let connecting = Connection::connector(
            node,
            default_runtime()?,
            async move |node, runtime| {
                let stream = node.connect_with_config_async(tls.as_ref(), &runtime).await?;
                let socket = match &stream {
                    AsyncTcpStream::Plain(plain) => plain.get_ref(),
                    AsyncTcpStream::Rustls(encrypted) => encrypted.get_ref().0.get_ref(),
                    _ => unreachable!("rustls is the only TLS library in the build"),
                };
                _ = held.set(socket.as_fd().try_clone_to_owned()?.into());
                Ok(stream)
            },
            ConnectionProperties::default().with_connection_name(name.into()),
        );
        connecting.await
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        _ = self.0.get().map(|socket| socket.shutdown(Shutdown::Both));
    }
}

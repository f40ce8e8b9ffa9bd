//! Accepts connections and speaks HTTP on them. Any user of the machine can connect, so one that has not shown the
//! token gets little memory and time, and is the first to make room.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use super::routes::Routes;

/// A slow answer must not hold up a quick one.
const WORKERS: usize = 3;
const MAX_CONNECTIONS: usize = 1024;
/// A browser sends along the cookies of every other server on this machine.
const MAX_REQUEST_BYTES: usize = 64 << 10;
/// For a whole request to arrive, also after an earlier one on the same connection.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(10);

struct Connection {
    task: JoinHandle<()>,
    has_shown_token: Arc<AtomicBool>,
}

/// Returns only if it cannot start.
pub fn serve(listener: std::net::TcpListener, routes: Routes) -> Result<()> {
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(WORKERS).build()?;
    runtime.block_on(accept_all(listener, Arc::new(routes)))
}

async fn accept_all(listener: std::net::TcpListener, routes: Arc<Routes>) -> Result<()> {
    let listener = TcpListener::from_std(listener)?;
    let limit = connection_limit();
    let mut connections: VecDeque<Connection> = VecDeque::new();
    loop {
        let accepted = listener.accept().await;
        connections.retain(|connection| !connection.task.is_finished());
        if accepted.is_err() || connections.len() >= limit {
            close_one(&mut connections).await;
        }
        match accepted {
            Ok((stream, _)) => connections.push_back(start(stream, Arc::clone(&routes))),
            // Such as a lack of descriptors, which passes.
            Err(_) => tokio::time::sleep(PAUSE_AFTER_ERROR).await,
        }
        // Requests that have arrived are read before newer connections can push theirs out.
        tokio::task::yield_now().await;
    }
}

/// Most descriptors are left for the files that an answer reads.
fn connection_limit() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    (limit.rlim_cur as usize / 4).clamp(2, MAX_CONNECTIONS)
}

/// The oldest that has not shown the token, or else the oldest.
async fn close_one(connections: &mut VecDeque<Connection>) {
    let anonymous = connections.iter().position(|connection| !connection.has_shown_token.load(Relaxed));
    if let Some(Connection { task, .. }) = connections.remove(anonymous.unwrap_or(0)) {
        task.abort();
        let _ = task.await;
    }
}

fn start(stream: TcpStream, routes: Arc<Routes>) -> Connection {
    let has_shown_token = Arc::new(AtomicBool::new(false));
    let task = tokio::spawn(converse(stream, routes, Arc::clone(&has_shown_token)));
    Connection { task, has_shown_token }
}

async fn converse(stream: TcpStream, routes: Arc<Routes>, has_shown_token: Arc<AtomicBool>) {
    let service = service_fn(move |request: hyper::Request<_>| {
        // No route takes a body, so none is read.
        let (head, _) = request.into_parts();
        has_shown_token.fetch_or(routes.has_token(&head), Relaxed);
        let routes = Arc::clone(&routes);
        async move { Ok::<_, Infallible>(routes.answer(head).await) }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(REQUEST_TIMEOUT).max_buf_size(MAX_REQUEST_BYTES);
    // A client such as `nc` closes its half once it has sent the request.
    http.half_close(true);
    // The browser may have moved on.
    let _ = http.serve_connection(TokioIo::new(stream), service).await;
}

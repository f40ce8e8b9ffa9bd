//! `perfreport serve`: the page, and the data that it asks for.

mod connections;
mod routes;
mod source;

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use perfmpi_render::{output, printable};

use self::routes::Routes;
use self::source::Source;
use crate::input::Run;

const FOLLOW_EVERY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    run: Run,
    /// Listen on this port [default: any free one]
    #[arg(short, long, default_value_t = 0, hide_default_value = true)]
    port: u16,
}

pub fn run(options: &Options) -> Result<()> {
    let input = options.run.find()?;
    // Before the merge, which may take a minute.
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, options.port))
        .with_context(|| format!("cannot listen on port {}; choose another with --port, or none", options.port))?;
    let (port, token) = (listener.local_addr()?.port(), new_token()?);
    let source = Arc::new(Source::open(&options.run, input)?);
    output::print(&directions(port, &token))?;
    let followed = Arc::clone(&source);
    std::thread::spawn(move || follow(&followed));
    connections::serve(listener, Routes { token, source })
}

/// Returns once the job has ended.
fn follow(source: &Source) {
    let mut last_error = None;
    while source.may_change() {
        std::thread::sleep(FOLLOW_EVERY);
        let error = source.follow().err().map(|error| format!("{error:#}"));
        error.iter().filter(|_| error != last_error).for_each(|error| output::note("perfreport", error));
        last_error = error;
    }
}

fn new_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot make a token: {error}"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

fn directions(port: u16, token: &str) -> String {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_else(|_| "HOST".into());
    let user = std::env::var("USER").map(|user| user + "@").unwrap_or_default();
    let login = printable(&format!("{user}{}", host.trim()));
    format!(
        "Open this in a browser:\n\n    http://127.0.0.1:{port}/?token={token}\n\n\
         If the browser is on another machine, first run this there:\n\n    \
         ssh -L {port}:127.0.0.1:{port} {}\n\nCtrl-C stops the server.\n",
        shlex::try_quote(&login).unwrap_or_default()
    )
}

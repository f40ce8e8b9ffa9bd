//! `perfmpi top`: follows a running job from its files.

mod log;
mod screen;
mod watch;
mod wording;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::Result;
use perfmpi_merge::{Fallback, Wanted, interrupt};
use perfmpi_views::output;
use ratatui::crossterm::event::{self, Event, KeyEventKind};

use self::screen::Screen;
use self::watch::Watch;

/// It looks this often, and rests so many times as long as a look took, but never long enough to miss a hang.
const LOOK_EVERY: Duration = Duration::from_secs(1);
const REST: u32 = 9;
const LONGEST_REST: Duration = Duration::from_secs(4);

#[derive(clap::Args)]
pub struct Options {
    /// The recording's folders [default: $PERFMPI_DIR, or perfmpi-out]
    #[arg(value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Print the present state as plain text, and exit. This is also what happens without a terminal.
    #[arg(long)]
    once: bool,
    /// Follow this job: a Slurm id such as 18, 18.1 or 13_0, or part of perfmpi's id [default: the Slurm job that this runs in, or else the newest]
    #[arg(long, value_name = "ID")]
    job: Option<String>,
}

pub fn top(Options { mut folders, once, job }: Options) -> ExitCode {
    interrupt::watch();
    if folders.is_empty() {
        folders.push(perfmpi_merge::default_input());
    }
    let is_interactive = !once && std::io::stdout().is_terminal() && std::io::stdin().is_terminal();
    let result = interrupt::scratch_folder().and_then(|scratch| {
        let mut watch =
            Watch::new(folders, Wanted { typed: job, fallback: Fallback::Nothing }, scratch.path().to_owned());
        if is_interactive { show(watch) } else { output::print(&wording::plain(&watch.look()?)) }
    });
    interrupt::yield_to_interrupt();
    output::exit_code("perfmpi", result)
}

fn show(mut watch: Watch) -> Result<()> {
    let (sender, looks) = mpsc::channel();
    std::thread::spawn(move || {
        loop {
            let began = Instant::now();
            if sender.send(watch.look()).is_err() {
                return;
            }
            std::thread::sleep((REST * began.elapsed()).clamp(LOOK_EVERY, LONGEST_REST));
        }
    });
    interrupt::also_on_interrupt(restore);
    let (mut terminal, mut screen) = (ratatui::try_init()?, Screen::default());
    let mut converse = || {
        let mut is_stale = true;
        loop {
            for look in looks.try_iter() {
                screen.take(look);
                is_stale = true;
            }
            if std::mem::take(&mut is_stale) {
                terminal.draw(|frame| screen.draw(frame))?;
            }
            if event::poll(Duration::from_millis(200))? {
                is_stale = true;
                match event::read()? {
                    Event::Key(key) if key.kind == KeyEventKind::Press && !screen.press(key) => return anyhow::Ok(()),
                    _ => {}
                }
            }
        }
    };
    let result = converse();
    restore();
    // The other thread may be writing a dataset.
    interrupt::remove_unfinished();
    result
}

/// The terminal may be gone.
fn restore() {
    let _ = ratatui::try_restore();
    let _ = ratatui::crossterm::execute!(std::io::stdout(), ratatui::crossterm::cursor::Show);
}

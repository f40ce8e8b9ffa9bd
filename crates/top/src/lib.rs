//! `perfmpi top`: follows a running job from its files.

mod log;
mod screen;
mod watch;
mod wording;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::Result;
use perfmpi_discovery::Wanted;
use perfmpi_files::interrupt;
use perfmpi_render::output;
use ratatui::crossterm::event::{self, Event, KeyEventKind};

use self::screen::Screen;
use self::watch::Watch;

/// It looks this often, and rests so many times as long as a look took, but never long enough to miss a hang.
const LOOK_EVERY: Duration = Duration::from_secs(1);
const REST: u32 = 9;
const LONGEST_REST: Duration = Duration::from_secs(4);

/// Shows the job until the user quits. With `once`, or without a terminal, prints its present state as plain text.
pub fn follow(folders: Vec<PathBuf>, wanted: Wanted, once: bool) -> Result<()> {
    let is_interactive = !once && std::io::stdout().is_terminal() && std::io::stdin().is_terminal();
    let scratch = interrupt::scratch_folder()?;
    let mut watch = Watch::new(folders, wanted, scratch.path().to_owned());
    if is_interactive { show(watch) } else { output::print(&wording::plain(&watch.look()?)) }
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

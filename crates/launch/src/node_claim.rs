//! Lets one process of a job on each node take a role: sampling the node, or printing a warning.
//!
//! A claim is a name in the kernel's abstract socket namespace. It needs no writable folder and no file locks, and
//! it is free again the moment its holder dies. Nothing is ever read from the socket.

use std::io;
use std::os::fd::IntoRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::SeqCst};

use perfmpi_runtime::descriptors::FileId;

use crate::{job, job_id};

const VACANT: i32 = -1;

static HELD: [Slot; 16] = [const { Slot { socket: AtomicI32::new(VACANT), inode: AtomicU64::new(0) } }; 16];

struct Slot {
    socket: AtomicI32,
    inode: AtomicU64,
}

/// Holds its name until it is released or the process ends.
pub struct Claim(Option<&'static Slot>);

/// `Ok(None)` when another process holds the role.
pub fn claim(job: &str, role: &str) -> io::Result<Option<Claim>> {
    let socket = match UnixDatagram::bind_addr(&address(job, role)?) {
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Ok(None),
        socket => socket?,
    };
    socket.shutdown(std::net::Shutdown::Both)?;
    let socket = socket.into_raw_fd();
    let slot = HELD.iter().find(|slot| slot.socket.compare_exchange(VACANT, socket, SeqCst, SeqCst).is_ok());
    if let Some((slot, id)) = slot.zip(FileId::of(socket)) {
        slot.inode.store(id.inode, SeqCst);
    }
    Ok(Some(Claim(slot)))
}

/// Whether any process holds the role. Asking does not stand in the way of a claim.
pub fn is_claimed(job: &str, role: &str) -> bool {
    let connect = || UnixDatagram::unbound()?.connect_addr(&address(job, role)?);
    connect().is_ok()
}

fn address(job: &str, role: &str) -> io::Result<SocketAddr> {
    let digest = job_id::digest(&format!("{job} {} {role}", job::host()));
    SocketAddr::from_abstract_name(format!("perfmpi-{digest}"))
}

impl Claim {
    pub fn release(self) {
        if let Some(slot) = self.0 {
            close(slot);
        }
    }
}

/// For a process that hands its roles on, and for the child of a fork, whose copies would outlive the parent.
pub fn release_all() {
    HELD.iter().for_each(close);
}

/// The number may mean another file by now, or in this thread's table of descriptors.
fn close(slot: &Slot) {
    let inode = slot.inode.swap(0, SeqCst);
    let socket = slot.socket.swap(VACANT, SeqCst);
    if socket != VACANT && FileId::of(socket).is_some_and(|id| id.inode == inode) {
        // SAFETY: the descriptor is still ours, and the swap made this its only owner.
        unsafe { libc::close(socket) };
    }
}

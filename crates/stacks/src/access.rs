//! Says why the kernel does not let this process read another's stacks, and what to do about it.

use std::io::ErrorKind;

use perfmpi_runtime::checked_read::Memory;
use perfmpi_runtime::procfs;

/// What a user can do where running threads give no native stacks.
pub const PERF_EVENTS_REMEDY: &str =
    "They need `sysctl kernel.perf_event_paranoid=2` or lower, and no seccomp filter, which Docker has by default.";

/// `kernel.yama.ptrace_scope`, which is 0 where every process of a user may read the others.
pub fn ptrace_scope() -> u64 {
    procfs::read("/proc/sys/kernel/yama/ptrace_scope").and_then(|text| procfs::nth_number(&text, 0)).unwrap_or(0)
}

/// `None` if it may be read.
pub fn obstacle(pid: u32) -> Option<String> {
    let error = Memory::file_of(pid).err()?;
    let owner = procfs::read(format!("/proc/{pid}/status")).and_then(|status| procfs::number(&status, "Uid"));
    // SAFETY: it has no preconditions.
    let own_user = u64::from(unsafe { libc::geteuid() });
    Some(match owner {
        None => format!("there is no process {pid} on this host"),
        Some(_) if error.kind() != ErrorKind::PermissionDenied => format!("process {pid} cannot be read: {error}"),
        Some(owner) => format!("the kernel forbids reading process {pid}: {}", reason(owner, own_user, ptrace_scope())),
    })
}

fn reason(owner: u64, own_user: u64, ptrace_scope: u64) -> String {
    match ptrace_scope {
        3.. => "kernel.yama.ptrace_scope is 3, which only a reboot undoes. Start the job under `perfmpi run` instead"
            .into(),
        _ if owner != own_user => {
            format!("it belongs to user {owner}. Run this as that user, or as root with CAP_SYS_PTRACE")
        }
        1 | 2 => format!(
            "kernel.yama.ptrace_scope is {ptrace_scope}. Run this with sudo, or ask for `sysctl kernel.yama.ptrace_scope=0`. \
             A job that is started under `perfmpi run` needs neither"
        ),
        0 => {
            "it has changed its user or group, made itself not dumpable, or is shielded by a security module. Run this \
              with sudo, or start the job under `perfmpi run`"
                .into()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_remedy_fits_the_obstacle() {
        assert!(reason(1000, 1001, 1).contains("belongs to user 1000"));
        assert!(reason(1000, 1000, 1).contains("sysctl kernel.yama.ptrace_scope=0"));
        assert!(reason(1000, 1001, 3).contains("reboot"));
        assert!(reason(1000, 1000, 0).contains("not dumpable"));
    }
}

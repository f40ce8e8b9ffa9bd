//! How a recording names its process, so that a reader can tell whether that still lives.

/// Identifies a living process on this host, whatever pids are reused. `None` once it is gone or dying, since a
/// launcher may return before the ranks that it has killed have given up their memory.
pub fn process_signature(pid: u32) -> Option<String> {
    const EXITING: u64 = 4;
    const SIGKILL: u64 = 1 << 8;
    let read = |name| Some(String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/{name}")).ok()?).into_owned());
    let status = read("status")?;
    let stat = read("stat")?;
    let pending = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("ShdPnd:")?.trim(), 16).ok());
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    let state = fields.next()?;
    let flags = fields.nth(5)?.parse::<u64>().ok()?;
    let started = fields.nth(12)?;
    if state == "Z" || flags & EXITING != 0 || pending.is_some_and(|signals| signals & SIGKILL != 0) {
        return None;
    }
    Some(format!("{} {started}", pid_space()?))
}

/// Names the boot and the pid namespace that this process sees. A signature begins with it.
pub fn pid_space() -> Option<String> {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!("{} {}", boot.trim(), std::fs::read_link("/proc/self/ns/pid").ok()?.display()))
}

//! All that depends on the processor.
//!
//! An entry stub puts its caller's address and its own number in the first two floating-point argument registers,
//! which no MPI function uses, and jumps to a wrapper. The real arguments stay where they are, on the stack too.

#[cfg(target_arch = "x86_64")]
macro_rules! stub_body {
    () => {
        "movq xmm0, [rsp]\nmov eax, {entry}\nmovq xmm1, rax\njmp {wrapper}"
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! stub_body {
    () => {
        "fmov d0, x30\nmov x16, #{entry}\nfmov d1, x16\nb {wrapper}"
    };
}

macro_rules! entry_stub {
    ($(#[$attribute:meta])? $symbol:ident, $entry:literal, $wrapper:path) => {
        $(#[$attribute])?
        #[unsafe(naked)]
        unsafe extern "C" fn $symbol() {
            std::arch::naked_asm!(stub_body!(), entry = const $entry, wrapper = sym $wrapper)
        }
    };
}

/// The relocations that store a function's address: absolute, in the GOT, and for the PLT.
#[cfg(target_arch = "x86_64")]
pub const ADDRESS_RELOCATIONS: [u32; 3] = [1, 6, 7];
#[cfg(target_arch = "aarch64")]
pub const ADDRESS_RELOCATIONS: [u32; 3] = [257, 1025, 1026];

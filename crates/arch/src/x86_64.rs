use std::arch::asm;

#[doc(hidden)]
#[macro_export]
macro_rules! stub_body {
    () => {
        "movq xmm0, [rsp]\nmov eax, {entry}\nmovq xmm1, rax\njmp {wrapper}"
    };
}

/// The relocations that store a function's address: absolute, in the GOT, and for the PLT.
pub const ADDRESS_RELOCATIONS: [u32; 3] = [1, 6, LAZY_RELOCATION];
pub const LAZY_RELOCATION: u32 = 7;

#[inline]
pub fn cycle_counter() -> Option<u64> {
    // SAFETY: every x86-64 processor has the instruction.
    Some(unsafe { std::arch::x86_64::_rdtsc() })
}

/// MXCSR. Nothing in perfmpi uses the x87 unit.
pub struct FloatState(u32);

impl FloatState {
    pub const DEFAULT: Self = Self(0x1F80);

    pub fn get() -> Self {
        let mut state = 0u32;
        // SAFETY: stores four bytes in a live local.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut state, options(nostack)) };
        Self(state)
    }

    pub fn set(&self) {
        // SAFETY: the value is the default or was read from the register, so no reserved bit is set.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &self.0, options(nostack)) };
    }
}

//! Prefetch instructions, the floating-point mode and the cache size.

use std::sync::LazyLock;

/// Whether [`prefetch`] does anything on this target.
pub const HAS_PREFETCH: bool = cfg!(target_arch = "x86_64");

/// Prefetches the cache line at `address` into L2. Any address is allowed.
#[inline(always)]
pub fn prefetch(address: usize) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(std::ptr::without_provenance(address));
    }
    let _ = address;
}

/// Prefetches the cache line at `address` in the exclusive state, for a write. Any address is allowed.
#[inline(always)]
pub fn prefetch_for_write(address: *const f32) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: a prefetch never faults, and x86-64 CPUs without this one ignore it.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
    }
    let _ = address;
}

/// Returns `address` through an optimization barrier. The compiler then addresses a tile as this base plus offsets,
/// instead of keeping an induction variable for each row and spilling registers.
#[inline(always)]
pub fn hide_provenance(address: *const f32) -> *const f32 {
    #[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri)))]
    #[expect(clippy::pointers_in_nomem_asm_block)]
    let address = {
        let mut address = address;
        // SAFETY: the template contains no instruction.
        unsafe { std::arch::asm!("/* {0} */", inout(reg) address, options(nomem, nostack, preserves_flags)) };
        address
    };
    address
}

/// Runs `body` with denormal inputs and results flushed to zero, and then restores the caller's mode. Many x86 CPUs
/// multiply denormals a hundred times slower.
pub fn with_denormals_flushed<R>(body: impl FnOnce() -> R) -> R {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    let _restore = {
        use std::arch::asm;
        const FLUSH_RESULTS_AND_INPUTS: u32 = 0x8040;
        fn set_mxcsr(mode: u32) {
            // SAFETY: the mode is the caller's own, at most with the two flush bits added.
            unsafe { asm!("ldmxcsr [{}]", in(reg) &mode, options(nostack, preserves_flags)) };
        }
        struct SavedMxcsr(u32);
        impl Drop for SavedMxcsr {
            fn drop(&mut self) {
                set_mxcsr(self.0);
            }
        }
        let mut saved = SavedMxcsr(0);
        // SAFETY: it writes the four bytes of `saved`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut saved.0, options(nostack, preserves_flags)) };
        set_mxcsr(saved.0 | FLUSH_RESULTS_AND_INPUTS);
        saved
    };
    body()
}

/// Returns the size of a core's L2 cache in 32-bit elements, clamped to the 256 KB to 2 MB that plans are tuned for.
pub fn get_l2_cache_len() -> usize {
    static SIZE_KB: LazyLock<usize> = LazyLock::new(|| {
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        return (std::arch::x86_64::__cpuid(0x8000_0006).ecx as usize >> 16).clamp(256, 2048);
        #[cfg(not(all(target_arch = "x86_64", not(miri))))]
        1024
    });
    *SIZE_KB * 256
}

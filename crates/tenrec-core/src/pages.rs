//! Paging hints for Linux, where page faults cost more than most kernels. They do nothing on other systems.

/// Returns the pages of `page_bytes` each that lie entirely inside `memory`.
fn get_interior_pages(memory: &mut [u8], page_bytes: usize) -> &mut [u8] {
    let offset = memory.as_ptr().align_offset(page_bytes).min(memory.len());
    let size_bytes = (memory.len() - offset) / page_bytes * page_bytes;
    &mut memory[offset..offset + size_bytes]
}

/// Requests transparent huge pages for the aligned 2 MB ranges inside `memory`. That makes first writes several times
/// faster and reduces TLB misses.
pub fn advise_huge_pages(memory: &mut [u8]) {
    let pages = get_interior_pages(memory, 2 << 20);
    if !pages.is_empty() {
        #[cfg(all(target_os = "linux", not(miri)))]
        // SAFETY: the range lies inside `memory`, and this advice does not change its contents.
        unsafe {
            libc::madvise(pages.as_mut_ptr().cast(), pages.len(), libc::MADV_HUGEPAGE);
        }
    }
}

/// Maps the pages of `memory`, which is about to be written, in one system call instead of one fault for each.
pub fn populate_pages(memory: &mut [u8]) {
    /// A multiple of every page size that is large enough to amortize a system call.
    const CHUNK_BYTES: usize = 64 << 10;
    let pages = get_interior_pages(memory, CHUNK_BYTES);
    if !pages.is_empty() {
        #[cfg(all(target_os = "linux", not(miri)))]
        // SAFETY: the ranges lie inside `memory`, whose contents neither call changes. `mincore` writes one byte for
        // the one page that it is asked about.
        unsafe {
            let mut residency = 0;
            libc::mincore(pages[pages.len() - CHUNK_BYTES..].as_ptr().cast_mut().cast(), 1, &mut residency);
            if residency & 1 == 0 {
                libc::madvise(pages.as_mut_ptr().cast(), pages.len(), libc::MADV_POPULATE_WRITE);
            }
        }
    }
}

/// Makes glibc return its free pages to the system. It serves blocks of up to 32 MB from a heap that shrinks only at
/// its end, so a process would otherwise keep its peak resident size.
pub(crate) fn return_free_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu", not(miri)))]
    // SAFETY: it releases only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}

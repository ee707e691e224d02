//! A heap of huge pages. One decode touches most of its memory only once, and the page faults add a
//! fifth to its time.

/// Where a 20-megapixel image's memory fits, and under glibc's highest threshold for `mmap`.
const BYTES: usize = 30 << 20;
const HUGE_PAGE: usize = 2 << 20;

/// Grows glibc's main heap, and asks for huge pages there. They take no memory until they are used.
#[allow(unsafe_code)]
pub fn use_huge_pages() {
    // SAFETY: these only tune the allocator.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, (BYTES + HUGE_PAGE) as i32);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * BYTES as i32);
    }
    let mut heap = Vec::<u8>::new();
    if heap.try_reserve_exact(BYTES).is_ok() {
        let skip = heap.as_ptr().align_offset(HUGE_PAGE);
        let pages = &mut heap.spare_capacity_mut()[skip..];
        // SAFETY: the range is ours, and this advice changes no contents.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len(), libc::MADV_HUGEPAGE) };
    }
}

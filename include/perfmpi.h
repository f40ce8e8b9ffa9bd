/* Optional annotations for perfmpi: regions, step marks and named values.
 *
 * There is nothing to link. Each function does nothing unless libperfmpi.so is preloaded and the program is between
 * MPI_Init and MPI_Finalize. Any thread may call them. Names are copied, and cut at 256 bytes.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef PERFMPI_H
#define PERFMPI_H

#ifdef __cplusplus
extern "C" {
#endif

/* Not for direct use: these are null without the library. */
void perfmpi_record_region_begin(const char *name) __attribute__((weak, visibility("default")));
void perfmpi_record_region_end(void) __attribute__((weak, visibility("default")));
void perfmpi_record_step(void) __attribute__((weak, visibility("default")));
void perfmpi_record_value(const char *name, double value) __attribute__((weak, visibility("default")));

#if defined(__x86_64__) && !defined(__PIC__)
/* In position-dependent code the linker would settle on null for good, unless the address is read from the GOT. */
#define PERFMPI_CALL_(function, arguments) \
    do { \
        __typeof__(function) *perfmpi_found_; \
        __asm__(".weak " #function "\n\tmovq " #function "@GOTPCREL(%%rip), %0" : "=r"(perfmpi_found_)); \
        if (perfmpi_found_) perfmpi_found_ arguments; \
    } while (0)
#else
#define PERFMPI_CALL_(function, arguments) \
    do { \
        if (function) function arguments; \
    } while (0)
#endif

/* Opens a named region on this thread. Regions nest. */
static __inline__ void perfmpi_region_begin(const char *name) { PERFMPI_CALL_(perfmpi_record_region_begin, (name)); }

/* Closes this thread's innermost open region. */
static __inline__ void perfmpi_region_end(void) { PERFMPI_CALL_(perfmpi_record_region_end, ()); }

/* Marks the end of one step, or iteration, of this rank. */
static __inline__ void perfmpi_step(void) { PERFMPI_CALL_(perfmpi_record_step, ()); }

/* Records a number, such as the loss. */
static __inline__ void perfmpi_value(const char *name, double value) {
    PERFMPI_CALL_(perfmpi_record_value, (name, value));
}

#undef PERFMPI_CALL_

#ifdef __cplusplus
}
#endif

#endif

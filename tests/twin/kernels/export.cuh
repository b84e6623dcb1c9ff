/* Follows a kernel's source, and describes the kernel TWIN_KERNEL to the driver. */
#pragma once

template <auto FUNCTION> struct twin_entry;

template <class... P, void (*FUNCTION)(P...)> struct twin_entry<FUNCTION> {
    twin_entry(const P &...values) { FUNCTION(values...); }

    /* Braces, unlike a call, take the parameters in order. */
    static void run(void *const *parameters) { twin_entry{*(const P *)*parameters++...}; }

    static constexpr twin_kernel KERNEL_FACTS = {run, __CUDA_ARCH__ / 10, TWIN_MOST_THREADS, {sizeof(P)...}};
};

#define TWIN_QUOTE(name) #name
#define TWIN_SYMBOL(name) asm(TWIN_QUOTE(name)) __attribute__((visibility("default")))

extern const twin_kernel twin_exported TWIN_SYMBOL(TWIN_KERNEL);
const twin_kernel twin_exported = twin_entry<TWIN_KERNEL>::KERNEL_FACTS;

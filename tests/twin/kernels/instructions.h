/* What a kernel that was compiled for the host asks of the twin's machine. C and C++, with no standard headers. */
#ifndef CVK_TWIN_KERNELS_INSTRUCTIONS_H
#define CVK_TWIN_KERNELS_INSTRUCTIONS_H

#ifdef __cplusplus
extern "C" {
#endif

enum { TWIN_MOST_PARAMETERS = 4 };

/* A module exports one of these, under its kernel's name. */
typedef struct {
    void (*run)(void *const *parameters);
    int architecture, most_threads;
    int parameter_bytes[TWIN_MOST_PARAMETERS]; /* 0 past the last */
} twin_kernel;

typedef enum { TWIN_F16, TWIN_BF16, TWIN_TF32, TWIN_I8, TWIN_U8 } twin_type; /* of the matrix units' operands */

/* threads.c */
int twin_thread_index(void);
int twin_block_index(int axis);
int twin_grid_size(int axis);
void twin_sync_warp(void);
void twin_sync_block(void);
void twin_sync_some(int barrier, int count);
void twin_sync_cluster(void);
unsigned twin_shuffle(unsigned value, int source_lane);
int twin_vote(int holds);

/* numbers.c */
float twin_widen(twin_type type, unsigned short bits);
unsigned twin_narrow(twin_type type, float value);
int twin_round_to_integer(float value);
unsigned twin_round_to_tf32(unsigned bits);
double twin_sine(double half_turns);
double twin_cosine(double half_turns);

/* access.c. An access with no `alignment` is aligned to its size. */
void twin_check_load(const void *from, int bytes, int alignment);
void twin_check_store(const void *to, int bytes); /* the thread's own variables pass too */
unsigned twin_shared_base(void);
unsigned char *twin_shared_range(unsigned address, int bytes, int alignment);
void twin_copy_async(unsigned to, const void *from, int bytes, int bytes_read);
void twin_commit_copies(void);
void twin_wait_for_copies(int pending);

/* mma.c */
void twin_load_matrices(unsigned *words, unsigned row);
void twin_load_transposed(unsigned *words, unsigned row);
void twin_store_matrices(unsigned row, const unsigned *words);
unsigned twin_transpose_matrix(unsigned word);
void twin_mma(twin_type a_type, twin_type b_type, void *sums, const unsigned *a, const unsigned *b);

/* mbarrier.c */
void twin_barrier_init(unsigned address, int arrivals);
void twin_barrier_arrive(unsigned address, unsigned expected_bytes);
void twin_barrier_arrive_after_copies(unsigned address);
void twin_barrier_wait(unsigned address, unsigned parity);
void twin_barrier_arrive_in_block(int rank, unsigned address);
void twin_send_to_block(int rank, unsigned to, unsigned barrier, const void *sums);

/* tma.c. Coordinates and offsets go innermost first. */
typedef struct {
    int rank, at[5];
    int im2col, offsets[3];
} twin_box;

void twin_load_box(unsigned to, const void *map, unsigned barrier, const twin_box *box);
void twin_share_box(unsigned to, const void *map, unsigned barrier, const twin_box *box);
void twin_store_box(const void *map, unsigned from, const twin_box *box);
void twin_commit_stores(void);
void twin_wait_for_stores(int pending);

/* wgmma.c */
typedef struct {
    twin_type a_type, b_type;
    int columns, add, a_across, b_across;
    unsigned long long a, b;
} twin_product;

void twin_wgmma_fence(void);
void twin_wgmma(void *sums, const twin_product *product);
void twin_wgmma_commit(void);
void twin_wgmma_wait(int pending);

#ifdef __cplusplus
}
#endif
#endif

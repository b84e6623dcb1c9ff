#ifndef CVK_TESTS_PEERS_MOCK_H
#define CVK_TESTS_PEERS_MOCK_H

/* The mock peer's offers, in its order. In backward-filter its favourites are MOCK_UNBUILDABLE, MOCK_SLOW and
 * MOCK_CLOSE_SECOND. In the forward pass each is the namesake of its recipe. */
enum {
    MOCK_UNBUILDABLE,
    MOCK_UNRUNNABLE,
    MOCK_FIRST,
    MOCK_DUPLICATE,
    MOCK_SLOW,       /* over a second */
    MOCK_SLOW_TWIN,  /* of the same engine */
    MOCK_HUGE,       /* over 8 GiB of workspace */
    MOCK_FLATTERED,  /* the best rough time, but really the slowest */
    MOCK_UNTIMEABLE, /* fails only under cvk_time */
    MOCK_FASTEST,
    MOCK_CLOSE_SECOND,
    MOCK_OFFERS
};

/* What the mock takes out to be. */
typedef struct {
    int tries[MOCK_OFFERS], launches[MOCK_OFFERS];
    double limits[MOCK_OFFERS]; /* of the last rough time */
} mock_tally;

#endif

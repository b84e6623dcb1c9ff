/* A discrete Fourier transform in one thread's registers. Angles count TURN-ths of a turn, and QUARTER_WAVE lists the
 * cosines from 0 to a right angle. */
#pragma once

#include "common.cuh"

template <class T> struct complex {
    T re, im;

    DEVICE complex operator+(const complex &other) const { return {re + other.re, im + other.im}; }
    DEVICE complex operator*(const complex &other) const {
        return {re * other.re - im * other.im, re * other.im + im * other.re};
    }
};

DEVICE constexpr double cosine(int angle) {
    constexpr double wave[TURN / 4 + 1] = QUARTER_WAVE;
    const int upper = smaller(angle % TURN, TURN - angle % TURN);
    return upper <= TURN / 4 ? wave[upper] : -wave[TURN / 2 - upper];
}

template <int ANGLE, class T> DEVICE complex<T> rotated(const complex<T> &z) {
    constexpr int angle = (ANGLE % TURN + TURN) % TURN;
    constexpr T across = cosine(angle), up = cosine(angle + 3 * TURN / 4);
    if constexpr (angle % (TURN / 2) == 0)
        return angle ? complex<T>{-z.re, -z.im} : z;
    else if constexpr (angle % (TURN / 4) == 0)
        return up > 0 ? complex<T>{-z.im, z.re} : complex<T>{z.im, -z.re};
    else
        return z * complex<T>{across, up};
}

/* to[k] = sum over j of from[j * STRIDE] * exp(SIGN 2 pi i j k / N), by decimation in time. */
template <int N, int SIGN, int STRIDE = 1, class T>
DEVICE void fourier_transform(const complex<T> *from, complex<T> *to) {
    if constexpr (N == 1) {
        *to = *from;
    } else {
        constexpr int WAYS = N % 2 == 0 ? 2 : N % 3 == 0 ? 3 : 5, PART = N / WAYS;
#pragma unroll
        for (int way = 0; way < WAYS; way++)
            fourier_transform<PART, SIGN, STRIDE * WAYS>(from + way * STRIDE, to + way * PART);
        unrolled<PART>([&](auto place) {
            constexpr int k = place.value;
            complex<T> terms[WAYS];
            unrolled<WAYS>([&](auto way) {
                terms[way.value] = rotated<SIGN * way.value * k *(TURN / N)>(to[way.value * PART + k]);
            });
            unrolled<WAYS>([&](auto wing) {
                complex<T> total = terms[0];
                unrolled<WAYS - 1>([&](auto way) {
                    total = total +
                            rotated<SIGN *(way.value + 1) * decltype(wing)::value *(TURN / WAYS)>(terms[way.value + 1]);
                });
                to[wing.value * PART + k] = total;
            });
        });
    }
}

package random

// The constants of Philox4x32-10, from Salmon and others, "Parallel random
// numbers: as easy as 1, 2, 3" (2011).
const (
	multiplier0, multiplier1 = 0xD2511F53, 0xCD9E8D57
	keyStep0, keyStep1       = 0x9E3779B9, 0xBB67AE85
	rounds                   = 10
)

// The streams, which are the third word of the counter.
const (
	valueStream uint32 = iota
	bucketStream
	retryStream
)

// blockWords is the number of words that one counter gives.
const blockWords = 4

// philox returns the block of the counter (c0, c1, c2, c3). The key's low word comes first.
func philox(key uint64, c0, c1, c2, c3 uint32) (w0, w1, w2, w3 uint32) {
	k0, k1 := uint32(key), uint32(key>>32)
	for range rounds {
		c0, c1, c2, c3 = round(c0, c1^k0, c2, c3^k1)
		k0, k1 = k0+keyStep0, k1+keyStep1
	}
	return c0, c1, c2, c3
}

// round takes c1 and c3 with the round's key already mixed in.
func round(c0, c1, c2, c3 uint32) (w0, w1, w2, w3 uint32) {
	p0, p1 := uint64(c0)*multiplier0, uint64(c2)*multiplier1
	return uint32(p1>>32) ^ c1, uint32(p1), uint32(p0>>32) ^ c3, uint32(p0)
}

// Philox is Loops.Philox in portable Go.
func Philox(dst []uint32, seed, block uint64, stream uint32) {
	var keys [rounds][2]uint32
	for i := range uint32(rounds) {
		keys[i] = [2]uint32{uint32(seed) + i*keyStep0, uint32(seed>>32) + i*keyStep1}
	}
	for len(dst) > 0 {
		n := min(uint64(len(dst)), (1<<32-block%(1<<32))*blockWords)
		philoxRun(dst[:n], &keys, block, stream)
		dst, block = dst[n:], block+n/blockWords
	}
}

// philoxRun takes an even number of blocks whose counters differ only in the first
// word. So of the first four products two are fixed, and one rises in even steps.
func philoxRun(dst []uint32, keys *[rounds][2]uint32, block uint64, stream uint32) {
	fixed0, fixed1, _, _ := round(0, uint32(block>>32)^keys[0][0], stream, 0)
	_, _, fixed2, fixed3 := round(fixed0, 0, 0, 0)
	// The fixed words join the keys that they would be mixed with.
	k := *keys
	k[1][0], k[1][1], k[2][1] = k[1][0]^fixed1, k[1][1]^fixed2, k[2][1]^fixed3
	product := uint64(uint32(block)) * multiplier0
	// Two blocks go through the rounds together, as each waits on its products.
	for i := 0; i < len(dst)-7; i += 2 * blockWords {
		next := product + multiplier0
		a0, a1, a2, a3 := round(0, k[1][0], uint32(product>>32)^k[0][1], uint32(product)^k[1][1])
		b0, b1, b2, b3 := round(0, k[1][0], uint32(next>>32)^k[0][1], uint32(next)^k[1][1])
		product = next + multiplier0
		a0, a1, a2, a3 = round(a0, a1^k[2][0], a2, a3^k[2][1])
		b0, b1, b2, b3 = round(b0, b1^k[2][0], b2, b3^k[2][1])
		a0, a1, a2, a3 = round(a0, a1^k[3][0], a2, a3^k[3][1])
		b0, b1, b2, b3 = round(b0, b1^k[3][0], b2, b3^k[3][1])
		a0, a1, a2, a3 = round(a0, a1^k[4][0], a2, a3^k[4][1])
		b0, b1, b2, b3 = round(b0, b1^k[4][0], b2, b3^k[4][1])
		a0, a1, a2, a3 = round(a0, a1^k[5][0], a2, a3^k[5][1])
		b0, b1, b2, b3 = round(b0, b1^k[5][0], b2, b3^k[5][1])
		a0, a1, a2, a3 = round(a0, a1^k[6][0], a2, a3^k[6][1])
		b0, b1, b2, b3 = round(b0, b1^k[6][0], b2, b3^k[6][1])
		a0, a1, a2, a3 = round(a0, a1^k[7][0], a2, a3^k[7][1])
		b0, b1, b2, b3 = round(b0, b1^k[7][0], b2, b3^k[7][1])
		a0, a1, a2, a3 = round(a0, a1^k[8][0], a2, a3^k[8][1])
		b0, b1, b2, b3 = round(b0, b1^k[8][0], b2, b3^k[8][1])
		a0, a1, a2, a3 = round(a0, a1^k[9][0], a2, a3^k[9][1])
		b0, b1, b2, b3 = round(b0, b1^k[9][0], b2, b3^k[9][1])
		dst[i], dst[i+1], dst[i+2], dst[i+3], dst[i+4], dst[i+5], dst[i+6], dst[i+7] = a0, a1, a2, a3, b0, b1, b2, b3
	}
}

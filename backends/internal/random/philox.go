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
	for ; len(dst) >= blockWords; dst, block = dst[blockWords:], block+1 {
		// Written out, so that the CPU can overlap one block with the next.
		a, b, c, d := round(uint32(block), uint32(block>>32)^keys[0][0], stream, keys[0][1])
		a, b, c, d = round(a, b^keys[1][0], c, d^keys[1][1])
		a, b, c, d = round(a, b^keys[2][0], c, d^keys[2][1])
		a, b, c, d = round(a, b^keys[3][0], c, d^keys[3][1])
		a, b, c, d = round(a, b^keys[4][0], c, d^keys[4][1])
		a, b, c, d = round(a, b^keys[5][0], c, d^keys[5][1])
		a, b, c, d = round(a, b^keys[6][0], c, d^keys[6][1])
		a, b, c, d = round(a, b^keys[7][0], c, d^keys[7][1])
		a, b, c, d = round(a, b^keys[8][0], c, d^keys[8][1])
		dst[0], dst[1], dst[2], dst[3] = round(a, b^keys[9][0], c, d^keys[9][1])
	}
}

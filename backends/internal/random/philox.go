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
	// Two blocks go through the rounds together, as each waits on its products.
	for ; len(dst) >= 2*blockWords; dst, block = dst[2*blockWords:], block+2 {
		a0, a1, a2, a3 := uint32(block), uint32(block>>32), stream, uint32(0)
		b0, b1, b2, b3 := a0+1, a1, a2, a3
		for i := 0; i < rounds; i += 2 {
			a0, a1, a2, a3 = round(a0, a1^keys[i][0], a2, a3^keys[i][1])
			b0, b1, b2, b3 = round(b0, b1^keys[i][0], b2, b3^keys[i][1])
			a0, a1, a2, a3 = round(a0, a1^keys[i+1][0], a2, a3^keys[i+1][1])
			b0, b1, b2, b3 = round(b0, b1^keys[i+1][0], b2, b3^keys[i+1][1])
		}
		dst[0], dst[1], dst[2], dst[3], dst[4], dst[5], dst[6], dst[7] = a0, a1, a2, a3, b0, b1, b2, b3
	}
}

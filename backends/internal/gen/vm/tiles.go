package vm

import "github.com/mmcloughlin/avo/operand"

// OnlyAVX512 makes the family one for x86's instructions for matrices and for bfloat16, which no
// other target has. Its kernels are plain functions with 512 bits, whose callers declare what they need.
func (f *File) OnlyAVX512() { f.onlyAVX512 = true }

// A Tile is one of AMX's eight registers, which hold TileRows rows of TileBytes.
type Tile int

// The shape of every Tile.
const (
	TileRows  = 16
	TileBytes = 64
)

// op lets a Tile through avo, as a number.
func (t Tile) op() operand.Op { return operand.U8(t) }

// WithTiles emits body with the Tiles set up, and then gives them back. They cannot
// outlast a kernel, since the goroutine may next run on another thread.
func (k *Kernel) WithTiles(body func()) {
	const tiles, bytesAt, rowsAt = 8, 16, 48
	config := make([]byte, 64)
	config[0] = 1 // the palette
	for i := range tiles {
		config[bytesAt+2*i], config[rowsAt+i] = TileBytes, TileRows
	}
	k.encoded(encoding{"ldtilecfg", prefixNone, 0x49, "m", "AMX"}, false, k.Table(config).Addr().At(0).X86())
	body()
	k.encoded(encoding{"tilerelease", prefixNone, 0x49, "", "AMX"}, false)
}

// LoadTile reads rows that are stride bytes apart.
func (k *Kernel) LoadTile(t Tile, first Mem, stride Int) {
	k.encoded(encoding{"tileloadd", prefixF2, 0x4B, "mr", "AMX"}, false, first.Index(stride, 1).X86(), t.op())
}

// StreamTile is LoadTile for rows that should not stay in the first-level cache.
func (k *Kernel) StreamTile(t Tile, first Mem, stride Int) {
	k.encoded(encoding{"tileloaddt1", prefix66, 0x4B, "mr", "AMX"}, false, first.Index(stride, 1).X86(), t.op())
}

// StoreTile writes rows that are stride bytes apart.
func (k *Kernel) StoreTile(t Tile, first Mem, stride Int) {
	k.encoded(encoding{"tilestored", prefixF3, 0x4B, "rm", "AMX"}, false, t.op(), first.Index(stride, 1).X86())
}

// AddByteTiles adds a·b to int32 sums, exactly. a holds uint8, and a row of b has four int8 for each column.
func (k *Kernel) AddByteTiles(sums, a, b Tile) {
	k.encoded(encoding{"tdpbusd", prefix66, 0x5E, "vmr", "AMX"}, true, b.op(), a.op(), sums.op())
}

// AddPairTiles adds a·b to float32 sums. a holds bfloat16, and a row of b has two for each column.
func (k *Kernel) AddPairTiles(sums, a, b Tile) {
	k.encoded(encoding{"tdpbf16ps", prefixF3, 0x5C, "vmr", "AMX"}, true, b.op(), a.op(), sums.op())
}

// AddPairs adds to each F32 lane of v the two products of the bfloat16 in that lane of a and b.
// Here and on Tiles, subnormal numbers count as zero.
func (v Vec) AddPairs(a, b Vec) Vec {
	z := v.Var()
	v.k.encoded(encoding{"vdpbf16ps", prefixF3, 0x52, "mvr", "AVX512BF16"}, true, b.Y, a.Y, z.Y)
	return z
}

// JoinRounded returns the F32 lanes of v and then of high, rounded to bfloat16. Subnormal ones become zero.
func (v Vec) JoinRounded(high Vec) Vec {
	z := v.k.NewVec(U16)
	v.k.encoded(encoding{"vcvtne2ps2bf16", prefixF2, 0x72, "mvr", "AVX512BF16"}, false, v.Y, high.Y, z.Y)
	return z
}

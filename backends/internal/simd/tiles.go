package simd

// A tile of AMX is so many rows of so many bytes.
const (
	TileRows  = 16
	TileBytes = 64
)

// TileAheadStep is the aheadStep with which a product of tiles prefetches as much as it reads of b.
func TileAheadStep(rowTiles int) int { return 2 * TileBytes / ((rowTiles + 1) / 2) }

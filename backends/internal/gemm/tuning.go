package gemm

// PanelWidth is the number of columns that the micro-kernel computes at once.
const PanelWidth = 16

// tileRows is the number of rows that it keeps in registers.
const tileRows = 6

// The block sizes, in elements. They change no result.
const (
	// A panel of B, blockDepth by PanelWidth, stays in the first-level cache while
	// a block of A, blockRows by blockDepth, streams past it from the second.
	blockDepth = 384
	blockRows  = 144
	// A task packs at most blockDepth by taskCols of B, and stages at most
	// taskRows by taskCols of C.
	taskRows = 1152
	taskCols = 256

	// A B that spans no more than this is read where it lies.
	inPlaceSpan = 12 << 10
	// A constant that is larger than this is packed block by block, like any other B.
	largestPacked = 16 << 20

	// A call of the assembly transposes a square of at most this side, or as many elements.
	transposeSide = 256

	// Thin products walk B in strips of this many elements.
	thinStrip = 32 << 10
	dotStrip  = 128 << 10
	thinCols  = 4096
)

// How work is shared among threads. That changes no result either.
const (
	taskWork       = 1 << 17 // the fewest multiply-adds that are worth a thread
	readWork       = 8       // the multiply-adds that take as long as reading an element of B
	transposeWork  = 5       // and as long as transposing one
	tasksPerThread = 4       // so that a late or slow thread holds up little
)

// These choose between the orders of summation, so changing them changes results.
const (
	thinRows = 4        // the most rows of a thin product
	dotLanes = 8        // the least depth of a dot product
	dotDepth = 64 << 10 // a longer one is the sum of pieces of this depth

	leastSlabbed = 4 << 20 // the fewest elements of a B that is cut into slabs
	streams      = 8       // rows of a slab that are read together, as far apart as can be
	// A slab has at least so many rows, columns and elements.
	slabRows, slabCols, slabLen = 128, 256, 512 << 10
	// There are at most so many, with at most so many sums for a row of C.
	mostSlabs, slabSums = 64, 256 << 10
)

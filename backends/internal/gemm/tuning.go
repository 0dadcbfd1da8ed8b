package gemm

// A panel is the columns that a micro-kernel computes at once.
const (
	panelBytes = 64
	PanelWidth = panelBytes / 4 // for float32 and the halves
)

// tileRows is the number of rows that the micro-kernel for many rows keeps in registers.
const tileRows = 6

// The block sizes, in elements unless they say bytes. They change no result.
const (
	// A panel of B stays in the first-level cache while a block of A, with
	// blockRows rows of blockBytes, streams past it from the second.
	blockBytes = 1536
	blockRows  = 144
	// With fewer rows, a packed constant is read in blocks up to so many times as deep, which streams better.
	deepest = 4
	// A tall task that packs its own B takes this much of the depth at a time, in blocks of fewer rows.
	tallDepth = 1152
	// A task packs at most taskCols of B for one block, and stages at most
	// taskRows by taskCols of C. Of float64 it takes half as many columns.
	taskRows = 1152
	taskCols = 256

	// A B that spans no more than this is read where it lies.
	inPlaceBytes = 48 << 10
	// A constant is packed in pieces of so many of its rows, as they lie, by so many columns.
	packRows, packCols = 64, 512
	// Its panels may have this much padding, or a quarter of its size.
	mostPadding = 1 << 20
	largeIndex  = 16 << 20

	// A call of the assembly transposes a square of at most this side, or as many elements.
	transposeSide = 256

	// Thin products walk B in strips of this many elements.
	rowBand  = 4 << 10
	dotStrip = 128 << 10
	// A thin task has at most so many columns, and reads so many packed panels side by side.
	thinCols, thinPanels = 4096, 4
	// Only for one row do the registers hold them all. With more, they take turns of panelTurn rows.
	lonePanelTurn, panelTurn = 4096, 32
)

// How work is shared among threads. That changes no result either.
const (
	taskWork       = 1 << 17 // the fewest multiply-adds that are worth a thread
	readWork       = 8       // the multiply-adds that take as long as reading an element of B
	transposeWork  = 5       // and as long as transposing one
	tasksPerThread = 4       // so that a late or slow thread holds up little
	// A task that packs nothing costs little to start, so there are twice as many, and none much longer than this.
	longTask = 8 << 20
)

// These choose between the orders of summation, so changing them changes results.
const (
	ThinRows  = 4        // the most rows of a thin product
	leastDot  = 8        // the least depth of a dot product
	thinDepth = 64 << 10 // a longer one is the sum of pieces of this depth

	leastSlabbed = 4 << 20 // the fewest elements of a B that is cut into slabs
	streams      = 8       // rows of a slab that are read together, as far apart as can be
	// A slab has at least so many rows, columns and elements.
	slabRows, slabCols, slabLen = 128, 256, 512 << 10
	// There are at most so many, with at most so many sums for a row of C.
	mostSlabs, slabSums = 64, 256 << 10
)

package vm

import (
	"fmt"
	"go/types"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"

	"github.com/opkit/opkit/backends/internal/gen/neon"
)

// A Kernel is one function being emitted for one target.
type Kernel struct {
	Target
	HasDot bool // see NeedsDot

	// Exactly one of these is set. Use it for what the machine lacks, with the
	// registers inside Vec and Int.
	X86  *build.Context
	NEON *neon.Func

	signature     *gotypes.Signature
	constants     *pool
	poolBase      Int // on NEON, the address of the constants
	usesConstants bool
	extensions    []string // beyond those of the backend
	mixesWidths   bool     // it has AVX2 code among its AVX-512
	streams       bool     // a non-temporal store was emitted
	encodings     map[*ir.Instruction]encoding
	frame         int
	labels        int
}

func newNEONKernel(signature *gotypes.Signature, constants *pool) *Kernel {
	k := &Kernel{Target: NEON, NEON: new(neon.Func), signature: signature, constants: constants}
	k.poolBase = k.NewInt()
	k.NEON.Asm("MOVD $"+poolSymbol+"<>(SB), R{d}", k.poolBase.R) // dropped if unused
	return k
}

func (k *Kernel) attributes() attr.Attribute {
	const largestUnsplitFrame = 512
	if k.frame > largestUnsplitFrame {
		return 0
	}
	return attr.NOSPLIT
}

// Arg loads an integer or pointer argument, or the address of a slice's data.
func (k *Kernel) Arg(name string) Int {
	param := k.signature.Params().Lookup(name)
	if _, err := param.Base().Resolve(); err == nil {
		param = param.Base()
	}
	return k.loadArg(param)
}

// Len loads the length of a slice argument.
func (k *Kernel) Len(name string) Int { return k.loadArg(k.signature.Params().Lookup(name).Len()) }

func (k *Kernel) loadArg(c gotypes.Component) Int {
	addr, t := resolve(c)
	x := k.NewInt()
	if k.X86 != nil {
		x.loadX86(t, addr)
	} else {
		k.NEON.Asm(t.scalarLoad()+" "+addr.Asm()+", R{d}", x.R)
	}
	return x
}

// SplatArg returns a vector with a numeric argument in every lane.
func (k *Kernel) SplatArg(name string) Vec {
	addr, t := resolve(k.signature.Params().Lookup(name))
	if !t.IsFloat() {
		return k.Arg(name).Splat(t)
	}
	v := k.NewVec(t)
	if k.X86 != nil {
		// go vet takes a broadcast for a load of the whole vector's width.
		k.x86("VMOVS"+t.x86()[1:], addr, v.Y.AsX())
	} else {
		k.NEON.Asm(scalarMove(t.Size())+" "+addr.Asm()+", F{d}", v.Q[0])
	}
	return v.Lane(0)
}

// SetResult stores x in the integer result of that name.
func (k *Kernel) SetResult(name string, x Int) {
	k.storeSlot(k.signature.Results().Lookup(name), x)
}

// SetArg changes an integer or pointer argument for later calls of Arg. That
// carries a value round an outer loop without a register.
func (k *Kernel) SetArg(name string, x Int) { k.storeSlot(k.signature.Params().Lookup(name), x) }

func (k *Kernel) storeSlot(c gotypes.Component, x Int) {
	addr, t := resolve(c)
	if k.X86 != nil {
		x.storeX86(t, addr)
	} else {
		k.NEON.Asm(t.scalarStore()+" R{t}, "+addr.Asm(), x.R)
	}
}

// SetFloatResult stores v's first lane in the float result of that name.
func (k *Kernel) SetFloatResult(name string, v Vec) {
	addr, t := resolve(k.signature.Results().Lookup(name))
	v.need(v.Type == t, "result "+name)
	if k.X86 != nil {
		k.x86("VMOVS"+t.x86()[1:], v.Y.AsX(), addr)
	} else {
		k.NEON.Asm(scalarMove(t.Size())+" F{t}, "+addr.Asm(), v.Q[0])
	}
}

func resolve(c gotypes.Component) (operand.Mem, Type) {
	basic, err := c.Resolve()
	if err != nil {
		panic(err)
	}
	if t, ok := map[types.BasicKind]Type{
		types.Float32: F32, types.Float64: F64, types.Bool: U8,
		types.Int8: I8, types.Int16: I16, types.Int32: I32, types.Int64: I64, types.Int: I64,
		types.Uint8: U8, types.Uint16: U16, types.Uint32: U32,
	}[basic.Type.Kind()]; ok {
		return basic.Addr, t
	}
	return basic.Addr, U64
}

// Local reserves uninitialised bytes on the stack and returns their address.
func (k *Kernel) Local(bytes int) Int {
	bytes += -bytes & 15
	p := k.NewInt()
	if k.X86 != nil {
		k.X86.LEAQ(k.X86.AllocLocal(bytes), p.G)
	} else {
		const linkRegister = 8
		k.NEON.Asm(fmt.Sprintf("ADD $%d, RSP, R{d}", linkRegister+k.frame), p.R)
	}
	k.frame += bytes
	return p
}

// Return leaves the function. The end of a description returns by itself.
func (k *Kernel) Return() {
	if k.NEON != nil {
		k.NEON.Return()
		return
	}
	if k.streams {
		k.X86.SFENCE()
	}
	k.X86.VZEROUPPER()
	k.X86.RET()
}

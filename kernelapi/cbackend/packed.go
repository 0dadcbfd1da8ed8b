//go:build unix

package cbackend

// #include "opkit_glue.h"
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/opkit/opkit/kernelapi"
)

// form is a packed form in C's memory.
type form struct{ c *C.opkit_form }

func (p *form) PackedSize() int { return int(p.c.bytes) }

func (p *form) ReleasePacked() { C.call_release(p.c.release, p.c.data) }

func release(forms []*form) {
	for _, p := range forms {
		p.ReleasePacked()
	}
}

//export opkit_packed
func opkit_packed(call *C.opkit_call, input C.int64_t, name *C.const_char, fill *C.opkit_form_function, context unsafe.Pointer) (data unsafe.Pointer) {
	f := frameOf(call)
	f.try(func() error {
		if err := f.checkInput(input); err != nil || f.status() != 0 {
			return err
		}
		name := C.GoString(name)
		if t := f.In[input]; len(t.Data) == 0 && t.Len() != 0 {
			return fmt.Errorf("input %d has no data here to make the form %q of", input, name)
		}
		pack := func() *form { return f.makeForm(name, fill, context) }
		packed, kept := kernelapi.Packed(f.Call, f.In[input], name, pack)
		if !kept {
			packed = pack()
			f.mu.Lock()
			defer f.mu.Unlock()
			f.temporary = append(f.temporary, packed)
		}
		data = packed.c.data
		return nil
	})
	return data
}

// errUnmade is a panic, which is how a form stays out of the cache. The call has already failed for the real reason.
var errUnmade = errors.New("a form could not be made")

func (f *frame) makeForm(name string, fill *C.opkit_form_function, context unsafe.Pointer) *form {
	made := &form{&C.opkit_form{struct_size: C.sizeof_opkit_form}}
	if f.note(C.call_make(fill, f.c, context, made.c)) == 0 && made.c.data == nil {
		f.fail(fmt.Errorf("the form %q was made with no data", name))
	}
	if f.status() != 0 {
		if made.c.data != nil {
			made.ReleasePacked()
		}
		panic(errUnmade)
	}
	return made
}

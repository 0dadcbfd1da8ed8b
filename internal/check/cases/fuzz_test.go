package cases

import (
	"bytes"
	"strings"
	"testing"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/meta"
)

// A case's Text, which a failure prints for replaying, gives the same case again.
func FuzzParse(f *testing.F) {
	ops := map[string]*meta.Op{}
	for _, op := range meta.Ops() {
		ops[op.Name] = op
		if lines := allLines()[op.Name]; len(lines) > 0 {
			f.Add(op.Name+" "+expand(lines[0])[0], uint8(0))
		}
	}
	f.Add("add x=[1099511627776]~-1..1 y=:[1]@NHWC only=floats,int8 fails", uint8(9))
	dtypes := attr.DataTypes()
	f.Fuzz(func(t *testing.T, line string, number uint8) {
		name, line, _ := strings.Cut(line, " ")
		op, dtype := ops[name], dtypes[int(number)%len(dtypes)]
		if op == nil {
			return
		}
		c, err := Parse(op, dtype, line)
		if err != nil {
			return
		}
		again, err := Parse(op, dtype, c.Text)
		if err != nil || again.Text != c.Text || again.Fails != c.Fails {
			t.Fatalf("%q prints as %q, which reads as %v, %v", line, c.Text, again, err)
		}
		for i := range c.In {
			if elements := c.In[i].Len(); elements > maxElements {
				t.Fatalf("an input has %d elements", elements)
			} else if elements > 1<<12 {
				return
			}
		}
		c, again = c.Fill(1), again.Fill(1)
		for i, in := range c.In {
			if len(in.Data) != Size(&in.Tensor) || !bytes.Equal(in.Data, again.In[i].Data) {
				t.Errorf("%v is filled with %x, and then with %x", in.Tensor, in.Data, again.In[i].Data)
			}
		}
	})
}

package tensortext

import (
	"bytes"
	"testing"
)

// What is read must be written in a form that reads back the same.
func FuzzUnmarshal(f *testing.F) {
	f.Add([]byte(`{"version":1,"dtype":"float16","shape":[2,1],"values":[[0.1],["nan"]]}`))
	f.Add([]byte(`{"dtype":"complex64","shape":[],"values":"-0-infj"}`))
	f.Add([]byte(`{"dtype":"bool","shape":[2,0],"layout":"NHWC","lod":[[0,2]],"values":[]}`))
	rewrite := func(document []byte) ([]byte, error) {
		m, fill, err := Unmarshal(document)
		if err != nil {
			return nil, err
		}
		data := make([]byte, m.Len()*m.DType.Size())
		err = fill(data)
		return Marshal(&m, data), err
	}
	f.Fuzz(func(t *testing.T, document []byte) {
		if first, err := rewrite(document); err == nil {
			if second, err := rewrite(first); err != nil || !bytes.Equal(first, second) {
				t.Errorf("%s reads back as %s, %v", first, second, err)
			}
		}
	})
}

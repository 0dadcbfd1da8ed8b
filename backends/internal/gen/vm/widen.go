package vm

// WidenTo converts v's first lanes, exactly, to those of so many bytes.
func (v Vec) WidenTo(size int) Vec {
	if from, to := v.Type, v.Type.resized(size); v.k.X86 != nil && !from.IsFloat() && size > 2*from.Size() {
		extension := map[bool]string{true: "VPMOVSX", false: "VPMOVZX"}[from.IsSigned()]
		return v.k.x86Vec(to, extension+from.x86()+to.x86(), v.Y.AsX())
	}
	for v.Type.Size() < size {
		v = v.Widen()
	}
	return v
}

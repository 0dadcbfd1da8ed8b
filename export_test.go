package opkit

// SkipPasses has the Programs that are built from now on go without the named passes.
func (rt *Runtime) SkipPasses(names ...string) {
	rt.host.SkippedPasses = map[string]bool{}
	for _, name := range names {
		rt.host.SkippedPasses[name] = true
	}
}

// Package released tests this tree against the release, in both directions. It takes the released
// source from git history, so it runs only when it is given a commit, as by .ci/run released.
package released

package attr

import (
	"strconv"
	"strings"
)

// Place says where a tensor's ops should run. The zero Place is undefined.
type Place struct {
	// Name is "cpu", which lets the host choose, or the name of a backend.
	Name string
	// Device tells devices of one kind apart. Every backend is device 0.
	Device uint8
}

// CPU returns the Place that lets the host choose the backend.
func CPU() Place { return Place{Name: "cpu"} }

// ParsePlace reads "cpu", "avx2", "gpu:1", "undefined", or one of those inside "Place(...)".
func ParsePlace(text string) (Place, error) {
	bare := strings.ToLower(strings.TrimSpace(text))
	if inner, ok := strings.CutPrefix(bare, "place("); ok && strings.HasSuffix(inner, ")") {
		bare = inner[:len(inner)-1]
	}
	name, device, numbered := strings.Cut(bare, ":")
	number, err := strconv.ParseUint(device, 10, 8)
	if numbered && err != nil || name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_-.") != "" {
		return Place{}, invalidf("%s is not a place; want cpu or a backend's name, such as avx2", quote(text))
	}
	if name == "undefined" {
		name = ""
	}
	return Place{Name: name, Device: uint8(number)}, nil
}

func (p Place) String() string {
	name := p.Name
	if name == "" {
		name = "undefined"
	}
	if p.Device == 0 {
		return name
	}
	return name + ":" + strconv.Itoa(int(p.Device))
}

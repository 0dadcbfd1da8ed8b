# Every .c, .cc and .cpp file in src is compiled. Name your libraries in LDLIBS, and files such as libmine.a in ARCHIVES.
CFLAGS   ?= -O2 -g -Wall
CXXFLAGS ?= -O3 -g -Wall -std=c++17
LDLIBS   += -ldnnl -lgomp
ARCHIVES +=

GO      ?= go
program := opkit-backend-onednn
cxx     := $(wildcard src/*.cc src/*.cpp)
objects := $(patsubst src/%,build/%.o,$(wildcard src/*.c) $(cxx))

$(program): $(objects) $(ARCHIVES) main.go go.mod Makefile
	@rm -f $@ # or Go, which does not look at the objects, would find it up to date
	CGO_ENABLED=1 $(GO) build -o $@ -ldflags '-linkmode external -extld "$(if $(cxx),$(CXX),$(CC))" -extldflags "$(LDFLAGS) $(objects) $(ARCHIVES) $(LDLIBS)"' .

build/%.c.o: src/%.c build/opkit.h Makefile
	$(CC) -Ibuild -fPIC -MMD -MP $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(cxx:src/%=build/%.o): build/%.o: src/% build/opkit.h Makefile
	$(CXX) -Ibuild -fPIC -MMD -MP $(CPPFLAGS) $(CXXFLAGS) -c -o $@ $<

# The header is that of the opkit which go.mod names.
build/opkit.h: go.mod
	@mkdir -p build
	folder=$$($(GO) list -f '{{.Dir}}' github.com/opkit/opkit/kernelapi/cbackend) && install -m 644 "$$folder/opkit.h" $@

.PHONY: test clean
test: $(program)
	opsctl test --backend ./$(program)

clean:
	rm -rf build $(program)

-include $(objects:.o=.d)

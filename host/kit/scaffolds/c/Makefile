.PHONY: build test

build:
	sinkhost plugin build

# Add CFLAGS=-fsanitize=address,undefined to look for mistakes with memory.
test:
	$(CC) -g @compile_flags.txt $(CFLAGS) *.c -o connector_test
	./connector_test

// Shardtop is a terminal monitor for the shards of a Valkey or Redis deployment.
package main

import (
	"os"

	"github.com/shardtop/shardtop/internal/cli"
)

func main() {
	os.Exit(cli.Main(cli.World{
		Args: os.Args[1:], Getenv: os.Getenv,
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}))
}

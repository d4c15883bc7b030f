package commands

import (
	"github.com/spf13/cobra"

	"github.com/platformd/platformd/shared/cli"
)

func replaceCommand(*cli.Connection) *cobra.Command {
	return &cobra.Command{Use: "replace MEMBER", Hidden: true}
}

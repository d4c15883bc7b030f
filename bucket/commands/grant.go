package commands

import (
	"fmt"
	"text/template"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/internal/catalog"
	"github.com/platformd/platformd/bucket/internal/inject"
	"github.com/platformd/platformd/shared/cli"
)

var grantTemplate = template.Must(template.New("grant").Parse(`apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "{{.Role}}"
  namespace: "{{.Bucket.Namespace}}"
rules:
  - apiGroups: [storage.deckhouse.io]
    resources: [systembuckets/read{{if .Write}}, systembuckets/write{{end}}]
    resourceNames: ["{{.Bucket.Name}}"]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "{{.Role}}:{{.Account.Namespace}}:{{.Account.Name}}"
  namespace: "{{.Bucket.Namespace}}"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "{{.Role}}"}
subjects:
  - {kind: ServiceAccount, name: "{{.Account.Name}}", namespace: "{{.Account.Namespace}}"}
{{- with .Copy}}
---
{{.}}{{else}}
{{end}}
# For a program that takes only a fixed key, see ` + "`platformd bucket inject`" + `. For any other, in the pod's spec:
#
#   serviceAccountName: "{{.Account.Name}}"
#   containers:
#     - name: app
#       envFrom: [{configMapRef: {name: {{.ConfigMap}}}}]
#       env:
#         - {name: AWS_WEB_IDENTITY_TOKEN_FILE, value: /var/run/s3/token}
#         - {name: AWS_CA_BUNDLE, value: /var/run/s3/ca.crt}
#       volumeMounts: [{name: s3, mountPath: /var/run/s3, readOnly: true}]
#   volumes:
#     - name: s3
#       projected:
#         sources:
#           - serviceAccountToken: {path: token, audience: system-s3-sts}
#           - configMap: {name: {{.ConfigMap}}, items: [{key: S3_CA_CERT, path: ca.crt}]}
`))

func grantCommand(conn *cli.Connection) *cobra.Command {
	var account string
	var grant struct {
		Bucket, Account cache.ObjectName
		Role            string
		ConfigMap, Copy string
		Write           bool
	}
	cmd := &cobra.Command{
		Use:     "grant NAME --service-account SA",
		Short:   "Print the Role, the RoleBinding and the pod snippet that give an account a bucket",
		Example: "  platformd bucket grant logs --service-account app --write | kubectl apply -f -",
		Args:    cli.OneName("SystemBucket"),
		RunE: func(cmd *cobra.Command, args []string) error {
			namespace, err := conn.Namespace()
			if err != nil {
				return err
			}
			grant.Bucket = cache.NewObjectName(namespace, args[0])
			if !isValidName(grant.Bucket) {
				return fmt.Errorf("%q in the namespace %q cannot be the name of a SystemBucket", args[0], namespace)
			}
			if grant.Account, err = parseAccount(account, namespace); err != nil {
				return err
			}
			grant.Role = "systembucket:" + args[0] + ":read"
			if grant.Write {
				grant.Role += "-write"
			}
			var isCopy bool
			if grant.ConfigMap, isCopy = catalog.ConnectionFor(grant.Bucket, grant.Account.Namespace); isCopy {
				grant.Copy = inject.CopyManifest(grant.ConfigMap, grant.Account.Namespace, []string{grant.Account.Name})
			}
			return grantTemplate.Execute(cmd.OutOrStdout(), grant)
		},
	}
	cmd.Flags().StringVar(&account, "service-account", "", "Account to grant to: NAME or NAMESPACE/NAME")
	cmd.Flags().BoolVar(&grant.Write, "write", false, "Grant writing as well as reading")
	_ = cmd.MarkFlagRequired("service-account")
	return cmd
}

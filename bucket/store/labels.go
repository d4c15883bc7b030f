package store

import (
	"strconv"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
)

const (
	labelName     = "app.kubernetes.io/name"
	labelMember   = "platformd.dev/member"
	labelSlot     = "platformd.dev/slot"
	labelServing  = "platformd.dev/serving"
	labelReleased = "platformd.dev/released"

	storeSelector = labelName + "=" + v1alpha1.StoreName
	// ServingSelector selects the pods behind the S3 Service.
	ServingSelector = storeSelector + "," + labelServing + "=true"

	// annotationConfig is a hash of every setting that a pod must restart for, except the root secret.
	annotationConfig = "platformd.dev/config"
	annotationRoot   = "platformd.dev/root"
	annotationFactor = "platformd.dev/replication-factor"
)

func storeLabels() map[string]string {
	return map[string]string{labelName: v1alpha1.StoreName, "app.kubernetes.io/managed-by": daemon.Name}
}

func memberLabels(m v1alpha1.Member) map[string]string {
	labels := storeLabels()
	labels[labelMember] = m.Name
	labels[labelSlot] = strconv.Itoa(int(m.Slot))
	return labels
}

func servingLabels() map[string]string {
	return map[string]string{labelName: v1alpha1.StoreName, labelServing: "true"}
}

IMAGE ?= computer-worker:dev
GATEWAY_IMAGE ?= computer-gateway:dev
TAG ?= dev
PLATFORMS ?= linux/amd64,linux/arm64

.PHONY: image gateway-image push

image: ## Build the worker image as IMAGE
	PLATFORMS= scripts/image.sh worker $(IMAGE)

gateway-image: ## Build the gateway image as GATEWAY_IMAGE
	PLATFORMS= scripts/image.sh gateway $(GATEWAY_IMAGE)

push: ## Publish both images to REGISTRY as TAG, for PLATFORMS
	@test -n "$(REGISTRY)" || { echo "name a registry: make push REGISTRY=registry.example.org/team" >&2; exit 1; }
	set -e; for kind in worker gateway; do \
		PLATFORMS=$(PLATFORMS) scripts/image.sh $$kind $(REGISTRY)/computer-$$kind:$(TAG); \
		test -n "$(PLATFORMS)" || docker push $(REGISTRY)/computer-$$kind:$(TAG); \
	done

# Links the inference ops into a model server. custom_ops/Dockerfile copies this folder to the root
# of TF Serving's workspace, where the sources' include paths resolve as they are.

cc_library(
    name = "kerasnmt_ops",
    srcs = glob(
        ["*.cc", "*.h", "cpu/*.cc"],
        exclude = ["training_ops.cc", "cpu/training_*"],
    ),
    # Highway includes a source file again for each instruction set.
    textual_hdrs = glob(["cpu/*"]),
    copts = ["-fexceptions"],
    features = ["-layering_check"],
    visibility = ["//visibility:public"],
    deps = [
        "@kerasnmt_highway//:hwy",
        "@onednn//:mkl_dnn",
        "@org_tensorflow//tensorflow/core:framework",
        "@org_tensorflow//tensorflow/core:lib",
        "@org_tensorflow//tensorflow/core/kernels:tensor_list",
    ],
    # Nothing refers to an op's registration, so the linker would drop it.
    alwayslink = 1,
)

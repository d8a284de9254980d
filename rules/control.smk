# A base that has pretrained ControlNets needs none of this.
TRAINS_CONTROL = not study.pretrained_controlnets
CONTROL_IMAGES = fill(paths.control_images, other_kind="")
CONTROLNET = fill(paths.controlnet, other_kind="")


wildcard_constraints:
    # LC-SD needs edge control, beside the kind that the study trains.
    other_kind="|_edges",


rule control_images:
    input:
        frames=paths.frames,
    output:
        out=directory(paths.control_images),
    params:
        **call(
            "diffusion.control_images:make_frame_controls",
            kind=lambda w: plan.control_settings(w).kind,
        ),
    log:
        f"{LOGS}/control_images/{{domain}}{{other_kind}}.log",
    threads: cpus("control_images")
    priority: FIRST
    resources:
        **request("control_images"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule control_train:
    input:
        teacher=paths.teacher,
        latents=paths.latents,
        controls=paths.control_images,
    output:
        out=directory(paths.controlnet),
        curves=directory(fill(paths.curves, method="control{other_kind}")),
    params:
        **call("diffusion.control:train_control", settings=plan.control_settings, seed=study.seed),
    log:
        f"{LOGS}/control_train/{{domain}}{{other_kind}}.log",
    threads: cpus("control_train")
    priority: FIRST
    resources:
        **request("control_train"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule control:
    input:
        expand(CONTROLNET, domain=DOMAINS if TRAINS_CONTROL else []),

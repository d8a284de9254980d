# A base that has pretrained ControlNets needs none of this.
TRAINS_CONTROL = not study.pretrained_controlnets
CONTROL_IMAGES = f"{WORK}/control_images"
CONTROLNET = f"{MODELS}/controlnet"


rule control_images:
    input:
        frames=FRAMES,
    output:
        out=directory(CONTROL_IMAGES),
    params:
        **call("diffusion.control_images:make_frame_controls", kind=study.control.kind),
    log:
        f"{LOGS}/control_images/{{domain}}.log",
    threads: cpus("control_images")
    resources:
        **request("control_images"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule control_train:
    input:
        teacher=TEACHER,
        latents=LATENTS,
        controls=CONTROL_IMAGES,
    output:
        out=directory(CONTROLNET),
        curves=directory(f"{WORK}/curves/control"),
    params:
        **call("diffusion.control:train_control", settings=study.control, seed=study.seed),
    log:
        f"{LOGS}/control_train/{{domain}}.log",
    threads: cpus("control_train")
    resources:
        **request("control_train"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule control:
    input:
        expand(CONTROLNET, domain=DOMAINS if TRAINS_CONTROL else []),

GANS = [name for name, method in METHODS.items() if method.contest]


rule baselines_train:
    input:
        scenes=paths.scenes,
        frames=paths.frames,
    output:
        out=directory(paths.gan),
        curves=directory(paths.curves),
    wildcard_constraints:
        method="|".join(GANS),
    params:
        **call(
            "baselines.gan:train_gan",
            watch=lambda w: code_digest(METHODS[w.method].contest.partition(":")[0]),
            recipe=lambda w: METHODS[w.method].contest,
            settings=lambda w: plan.recipe(w).settings,
            seed=study.seed,
        ),
    log:
        f"{LOGS}/baselines_train/{{domain}}/{{method}}.log",
    threads: cpus("baselines_train")
    resources:
        **request("baselines_train"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule baselines_textures:
    input:
        scenes=paths.scenes,
        labelled=[] if study.lcsd.textures else paths.labelled,
    output:
        out=directory(paths.textures),
    params:
        **call(
            "baselines.textures:make_textures",
            watch=lambda w: study.lcsd.textures and model_digest(str(study.lcsd.textures)),
            real_classes=lambda w: plan[w].members("real"),
            scene_classes=lambda w: plan[w].members("scenes"),
            videos=None if study.lcsd.textures else runs.smallest_budget,
            variants=study.lcsd.variants,
            keep_rendered=study.lcsd.keep_rendered,
            folder=study.lcsd.textures,
            shape=lambda w: plan[w].shape,
            seed=study.seed,
        ),
    log:
        f"{LOGS}/baselines_textures/{{domain}}.log",
    threads: cpus("baselines_textures")
    resources:
        **request("baselines_textures"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule baselines:
    input:
        expand(paths.gan, domain=DOMAINS, method=set(GANS) & set(study.methods)),
        expand(paths.textures, domain=DOMAINS if "lcsd" in study.methods else []),
